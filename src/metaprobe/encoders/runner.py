"""Reading and editing a model's sites, by plain hooks. The model itself is never changed."""

import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor

from metaprobe.encoders.sites import Edit, HookPoint, Inputs, Site, Trial
from metaprobe.foundation.errors import InputError


class _Finished(Exception):
    """Ends a forward pass, from a hook."""


class Runner:
    """Runs a Hugging Face model, with or without its head.

    Its sites are found on the `trial` inputs, by comparison with the hidden states that it reports.
    A layer that passes through no module as it is reported can be read, but not edited.

    Attributes
    ----------
    body : the part of the model that reads text.
    widths : each residual layer's width.
    """

    def __init__(self, model: Any, trial: Inputs) -> None:
        self.model, self.body = model, text_part(model)
        parameters = inspect.signature(self.body.forward).parameters
        self._options = {"return_dict": True} | (
            {"use_cache": False} if "use_cache" in parameters else {}
        )
        with restoring_modules(self.body):
            self._trial = Trial(self.body, trial | self._options)
        self.widths = [states.shape[-1] for states in self._trial.layers]
        self.depth = len(self.widths) - 1
        self._points = {Site("residual", k): self._trial.residual(k) for k in range(self.depth + 1)}

    @property
    def starts_after_first_block(self) -> bool:
        """Whether its layer 0 is the output of its first block, as in Mamba and RWKV."""
        return self._trial.starts_after_first_block

    @property
    def blocks(self) -> list[Any]:
        return self._trial.blocks

    @property
    def n_heads(self) -> int:
        config = self.body.config.get_text_config()
        if not isinstance(heads := getattr(config, "num_attention_heads", None), int):
            raise InputError(
                f"This {type(self.body).__name__} states no number of attention heads."
            )
        return heads

    def width(self, site: Site) -> int:
        """For heads, that of all of them side by side."""
        if site.kind == "residual":
            return self.widths[site.layer]
        return self._trial.states_at(self._point(site)).shape[-1]

    @torch.no_grad()
    def read(self, inputs: Inputs, sites: Sequence[Site]) -> list[Tensor]:
        """The states at each site. The pass ends as soon as it has reached them all."""
        found: dict[Site, Tensor] = {}
        hooked = {site for site in sites if site.kind != "residual" or self._points.get(site)}

        def keep(site: Site, states: Tensor) -> None:
            found[site] = states
            if len(found) == len(set(sites)):
                raise _Finished

        keepers = {site: partial(keep, site) for site in hooked}
        options = self._options | {"output_hidden_states": len(hooked) < len(set(sites))}
        with restoring_modules(self.body), self.editing(keepers), suppress(_Finished):
            output = self.body(**inputs, **options)
            found |= {site: output.hidden_states[site.layer] for site in set(sites) - hooked}
        return [found[site] for site in sites]

    @contextmanager
    def editing(self, edits: Mapping[Site, Edit]) -> Iterator[None]:
        """Within the block, every pass of the model has these edits, whoever calls it."""
        with ExitStack() as hooks:
            for site, edit in edits.items():
                own = partial(self._by_head, edit) if site.kind == "heads" else edit
                hooks.enter_context(self._point(site).hook(own))
            yield

    def _by_head(self, edit: Edit, states: Tensor) -> Tensor | None:
        new = edit(states.unflatten(-1, (self.n_heads, -1)))
        return None if new is None else new.flatten(-2)

    def _point(self, site: Site) -> HookPoint:
        if site not in self._points and 0 <= site.layer < len(self._trial.blocks):
            parts: dict[Any, HookPoint] = self._trial.parts(site.layer)
            self._points |= {Site(kind, site.layer): point for kind, point in parts.items()}
        if not (point := self._points.get(site)):
            raise InputError(
                f"No module of this {type(self.body).__name__} holds the site {site.kind!r} of "
                f"layer {site.layer}. Its residual layers, 0 to {self.depth}, can be read."
            )
        return point


@contextmanager
def restoring_modules(model: Any) -> Iterator[None]:
    """Undo a pass that replaces modules, as a short text does to BigBird's attention for good."""
    before = [(module, vars(module).copy(), module._modules.copy()) for module in model.modules()]
    try:
        yield
    finally:
        if any(module._modules != children for module, _, children in before):
            for module, attributes, children in before:
                vars(module).update(attributes, _modules=children)


def text_part(model: Any) -> Any:
    """The part of a model that reads text, without any head or decoder."""
    if model.config.model_type == "encoder-decoder":
        return text_part(model.encoder)
    if re.search("For[A-Z]|LMHead", type(model).__name__):
        model = model.base_model
    if hasattr(model, "text_model") and hasattr(model, "vision_model"):  # CLIP and its like
        return model.text_model
    # A saved T5EncoderModel says that it has no decoder, but loads as a T5Model that has one.
    has_both = hasattr(model, "encoder") and hasattr(model, "decoder")
    if not (model.config.is_encoder_decoder or has_both):
        return model
    if not hasattr(encoder := model.get_encoder(), "config"):
        raise InputError(
            f"{model.name_or_path} is a {type(model).__name__}, whose encoder cannot be run alone. "
            "Compute its vectors yourself, and give them to a task as ready vectors."
        )
    return encoder
