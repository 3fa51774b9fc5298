"""Embedding whole texts as sentence-transformers does, with that library's own modules."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from sentence_transformers.util import import_module_class
from tokenizers import normalizers

from metaprobe.data.prompts import Passage
from metaprobe.encoders.alignment import Pieces
from metaprobe.encoders.base import States
from metaprobe.encoders.files import sentence_modules, sentence_options
from metaprobe.encoders.huggingface import HuggingFaceEncoder
from metaprobe.encoders.spec import OWN_POOLING, ModelSpec
from metaprobe.foundation.errors import InputError, Note


class SentenceModelEncoder(HuggingFaceEncoder):
    """A sentence-transformers model as an `Encoder`.

    The model's own pooling is applied at every layer. The last layer's vector then also passes
    through the model's dense layers and normalisation.
    """

    def __init__(
        self, spec: ModelSpec, devices: Sequence[torch.device], random_seed: int | None = None
    ) -> None:
        super().__init__(spec, devices, random_seed)
        self.default_pooling = OWN_POOLING
        self.pooling, *self.final_steps = _load_modules(spec, random_seed)
        options = sentence_options(Path(str(spec.source)))
        self.own_limit = options.get("max_seq_length")
        self.kept_dimensions = options.get("truncate_dim")
        self.prompt = (options.get("prompts") or {}).get(options.get("default_prompt_name")) or ""
        if options.get("do_lower_case"):
            backend = self.tokenizer.backend_tokenizer
            steps = [backend.normalizer] if backend.normalizer is not None else []
            backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *steps])
        prompt_ids = self.tokenizer(self.prompt, add_special_tokens=False)["input_ids"]
        self.prompt_length = len(self.tokenizing.prefix + prompt_ids) if self.prompt else 0

    def layer_width(self, layer: int) -> int:
        width = super().layer_width(layer)
        return len(self._pool(torch.ones(1, self.prompt_length + 1, width), [layer])[0])

    def pools_last_token(self, pooling: str) -> bool:
        return "lasttoken" in self.pooling.pooling_mode

    def tokenize(self, passage: Passage) -> Pieces:
        pieces = super().tokenize(passage.between(self.prompt, ""))
        if self.own_limit and pieces.length > self.own_limit:
            detail = (
                f"the whole text was embedded, where sentence-transformers would keep its first "
                f"{self.own_limit} tokens"
            )
            pieces.notes.append(Note("not truncated", detail))
        return pieces

    def _states(
        self, passage: Passage, pieces: Pieces, tokens: torch.Tensor, layers: list[int]
    ) -> States:
        states = super()._states(passage, pieces, tokens, layers)
        return states._replace(own=self._pool(tokens, layers))

    @torch.no_grad()
    def _pool(self, tokens: torch.Tensor, layers: list[int]) -> list[torch.Tensor]:
        """Pool (layers, tokens, width) into a vector for each layer.

        The library's modules expect a batch of texts, so the layers are passed as that batch.
        """
        mask, skipped = torch.ones(tokens.shape[:2], dtype=torch.long), self.prompt_length
        features = {"token_embeddings": tokens, "attention_mask": mask, "prompt_length": skipped}
        features = self.pooling(features)
        vectors = list(features["sentence_embedding"])
        if layers[-1] == self.depth:
            for step in self.final_steps:
                features = step(features)
            vectors[-1] = features["sentence_embedding"][-1, : self.kept_dimensions]
        return vectors


def _load_modules(spec: ModelSpec, random_seed: int | None) -> list[Any]:
    folder = str(spec.source)
    trust: dict[str, Any] = {"trust_remote_code": spec.trust_remote_code}
    try:
        modules = [
            import_module_class(entry["type"], folder, **trust)
            .load(folder, subfolder=entry["path"], local_files_only=True, **trust)  # type: ignore[attr-defined]
            .float()
            .eval()
            for entry in sentence_modules(Path(folder))
        ]
        if type(modules[0]).__name__ != "Pooling":
            raise ValueError(f"its first step is {type(modules[0]).__name__}, not Pooling")
    except Exception as error:  # each module has exceptions of its own
        raise InputError(
            f"{folder} is a sentence-transformers model whose own pooling could not be loaded "
            f"({error}). Restore the folders that its modules.json lists, or choose a pooling, "
            "such as `sentence_pooling: mean`."
        ) from error
    if random_seed is not None:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(random_seed)
            for part in torch.nn.Sequential(*modules).modules():
                if hasattr(part, "reset_parameters"):
                    part.reset_parameters()  # type: ignore[operator]
    return modules
