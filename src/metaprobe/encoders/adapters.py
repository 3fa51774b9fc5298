"""Adding a PEFT adapter, such as LoRA, to its base model.

It is not merged. That would round a small update away in bfloat16, and would change the input
embeddings of a model whose head is adapted and tied to them.
"""

import re
from pathlib import Path
from typing import Any

import peft
import transformers

from metaprobe.foundation.errors import InputError

# An adapter names the weights of the whole model that it was trained in, with that model's head.
_TRAINED_IN = {
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
}
_HEAD = re.compile(r"\.(classifier|score|out_proj)\.weight$")


class Adapter:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.config: Any = peft.PeftConfig.from_pretrained(folder)
        require_weights_only(self.config, folder)
        if (Path(folder) / "config.json").exists() and _has_whole_weights(Path(folder)):
            raise InputError(
                f"{folder} holds both a whole model and an adapter (adapter_config.json), so it is "
                "not clear whether they are merged. Move the adapter to a folder of its own."
            )
        self.weights = peft.load_peft_weights(folder, device="cpu")

    @property
    def model_class(self) -> Any:
        """The class to load the base model as, or None for the model without a head."""
        recorded = (self.config.auto_mapping or {}).get("base_model_class", "")
        return getattr(transformers, _TRAINED_IN.get(self.config.task_type, recorded), None)

    def fit_head(self, config: Any) -> None:
        """Give a classifier's config the number of labels that the adapter's own head has."""
        if sizes := [len(weight) for name, weight in self.weights.items() if _HEAD.search(name)]:
            config.num_labels = min(sizes)

    def added_to(self, model: Any) -> Any:
        table = model.get_input_embeddings().weight
        for name, weight in self.weights.items():  # tokens may have been added for the tuning
            if "embed" in name and weight.shape[1:] == table.shape[1:] and len(weight) > len(table):
                model.resize_token_embeddings(len(weight), mean_resizing=False)
        self.config.base_model_name_or_path = None  # or PEFT warns that it is now a local path
        tuned = peft.get_peft_model(model, self.config)
        report: Any = peft.set_peft_model_state_dict(tuned, self.weights)
        distinct = dict(tuned.named_parameters())  # a tied weight is saved under one name only
        unset = [name for name in report.missing_keys if ".default" in name and name in distinct]
        if wrong := [*report.unexpected_keys, *unset]:
            raise InputError(
                f"The adapter {self.folder} does not fit a {type(model).__name__}: {len(wrong)} "
                f"weights have no counterpart, such as {wrong[0]}. Check the model's `base`."
            )
        return tuned.get_base_model()


def require_weights_only(config: Any, name: str) -> None:
    """Refuse an adapter that works only through PEFT's own forward pass."""
    is_activated = getattr(config, "alora_invocation_tokens", None)
    is_mixture = config.peft_type.value in ("XLORA", "POLY")
    if config.is_prompt_learning or config.is_adaption_prompt or is_activated or is_mixture:
        raise InputError(
            f"{name} is an adapter of the kind {config.peft_type.value}, which needs inputs of its "
            "own besides the text. Probe its base model instead."
        )


def _has_whole_weights(folder: Path) -> bool:
    return any([*folder.glob("model*.safetensors"), *folder.glob("pytorch_model*.bin")])
