"""Embedding whole texts as sentence-transformers does, with that library's own modules."""

from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import torch
from sentence_transformers.util import import_module_class
from tokenizers import normalizers

from metaprobe.data.prompts import Passage
from metaprobe.encoders.alignment import Pieces
from metaprobe.encoders.base import States
from metaprobe.encoders.files import sentence_modules, sentence_options
from metaprobe.encoders.huggingface import HuggingFaceEncoder
from metaprobe.encoders.spec import OWN_POOLING, ModelSpec
from metaprobe.foundation.devices import seeded_on_cpu
from metaprobe.foundation.errors import InputError, Note
from metaprobe.foundation.places import SiteKind


class SentenceSteps(NamedTuple):
    """The modules that follow a sentence model's transformer, and its saved settings."""

    modules: list[Any]
    options: dict[str, Any]

    @classmethod
    def load(cls, spec: ModelSpec) -> "SentenceSteps":
        folder = str(spec.source)
        trust: dict[str, Any] = {"trust_remote_code": spec.trust_remote_code}
        try:
            modules = [
                import_module_class(entry["type"], folder, **trust).load(  # type: ignore[attr-defined]
                    folder, subfolder=entry["path"], local_files_only=True, **trust
                )
                for entry in sentence_modules(Path(folder))
            ]
        except Exception as error:  # each module has exceptions of its own
            raise InputError(
                f"{folder} is a sentence-transformers model whose own pooling could not be loaded "
                f"({error}). Restore the folders that its modules.json lists, or choose a pooling, "
                "such as `sentence_pooling: mean`."
            ) from error
        return cls(modules, sentence_options(Path(folder)))

    @classmethod
    def of(cls, model: Any) -> "SentenceSteps":
        """Copies of those of a loaded `SentenceTransformer`."""
        own = ("prompts", "default_prompt_name", "truncate_dim", "max_seq_length")
        options = {name: getattr(model, name) for name in own}
        options |= {
            name: getattr(model[0], name) for name in ("modality_config", "processing_kwargs")
        }
        return cls([deepcopy(module) for module in list(model)[1:]], options)

    def reset(self, seed: int) -> None:
        with seeded_on_cpu(seed):
            for part in torch.nn.Sequential(*self.modules).modules():
                if hasattr(part, "reset_parameters"):
                    part.reset_parameters()  # type: ignore[operator]


class SentenceModelEncoder(HuggingFaceEncoder):
    """A sentence-transformers model as an `Encoder`.

    The model's own pooling is applied at every layer. The last layer's vector then also passes
    through the model's dense layers and normalisation.
    """

    def __init__(self, spec: ModelSpec, tokenizer: Any, model: Any, steps: SentenceSteps) -> None:
        super().__init__(spec, tokenizer, model, embeds=True)
        self.default_pooling, options = OWN_POOLING, steps.options
        self.pooling, *self.final_steps = (module.float().cpu().eval() for module in steps.modules)
        if (kind := type(self.pooling).__name__) != "Pooling":
            raise InputError(
                f"{spec.name} is a sentence-transformers model whose first step is {kind}, not "
                "Pooling. Choose a pooling, such as `sentence_pooling: mean`."
            )
        self.own_limit = options.get("max_seq_length")
        self.kept_dimensions = options.get("truncate_dim")
        self.prompt = (options.get("prompts") or {}).get(options.get("default_prompt_name")) or ""
        if options.get("do_lower_case"):
            backend = self.tokenizer.backend_tokenizer
            earlier = [backend.normalizer] if backend.normalizer is not None else []
            backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *earlier])
        # Such a model reads every text as a user's message, and its prompt as a system message.
        self.reads_messages = "message" in (options.get("modality_config") or ())
        if self.reads_messages:
            chats, given = self.tokenizing.chats, options.get("processing_kwargs") or {}
            chats.system = [{"role": "system", "content": self.prompt}] if self.prompt else []
            chats.options = {"add_generation_prompt": False} | given.get("chat_template", {})

    def layer_width(self, layer: int) -> int:
        return len(self._pool(torch.ones(1, 1, super().layer_width(layer)), [layer], 0)[0])

    def use_site(self, site: SiteKind) -> None:
        super().use_site(site)
        if site == "heads" and self.layer_width(0) != super().layer_width(0):
            raise InputError(
                f"{self.spec.name} joins several poolings, which mixes its heads. Choose one."
            )

    def pooled_end(self, pooling: str) -> str | None:
        if pooling != "auto":
            return super().pooled_end(pooling)
        modes = self.pooling.pooling_mode
        return "last" if "lasttoken" in modes else "first" if "cls" in modes else None

    def tokenize(self, passage: Passage) -> Pieces:
        pieces = super().tokenize(self._with_prompt(passage))
        if self.own_limit and pieces.length > self.own_limit:
            detail = (
                f"the whole text was embedded, where sentence-transformers would keep its first "
                f"{self.own_limit} tokens"
            )
            pieces.notes.append(Note("not truncated", detail))
        return pieces

    def _with_prompt(self, passage: Passage) -> Passage:
        if self.reads_messages:
            return passage._replace(chat=True, framed=True, second=None)
        return passage.between(self.prompt, "")

    def _prompt_length(self, passage: Passage) -> int:
        """The tokens that a model with `include_prompt: false` leaves out, counted as it does.

        A template's text before the first word of the data is part of the prompt.
        """
        if self.pooling.include_prompt or self.reads_messages or passage.chat or passage.messages:
            return 0
        prompt = self.prompt + (passage.text[: passage.words[0][0]] if passage.framed else "")
        ids = self.tokenizer(prompt)["input_ids"] if prompt else []
        return len(ids) - 1 if ids and ids[-1] in self.tokenizer.all_special_ids else len(ids)

    def _with_own_pooling(self, states: States, tokens: torch.Tensor, layers: list[int]) -> States:
        if states.first_of_windows is not None and self.pooled_end("auto") == "first":
            tokens = torch.cat([states.first_of_windows[:, None], tokens[:, 1:]], 1)
        return states._replace(own=self._pool(tokens, layers, self._prompt_length(states.passage)))

    @torch.no_grad()
    def _pool(self, tokens: torch.Tensor, layers: list[int], skipped: int) -> list[torch.Tensor]:
        """Pool (layers, tokens, width) into a vector for each layer.

        The library's modules expect a batch of texts, so the layers are passed as that batch.
        """
        tokens, mask = tokens.cpu(), torch.ones(tokens.shape[:2], dtype=torch.long)
        features = {"token_embeddings": tokens, "attention_mask": mask, "prompt_length": skipped}
        features = self.pooling(features)
        vectors = list(features["sentence_embedding"])
        if layers[-1] == self.depth and self.site == "residual":
            for step in self.final_steps:
                features = step(features)
            vectors[-1] = features["sentence_embedding"][-1, : self.kept_dimensions]
        return vectors
