"""Reading and editing a model's sites, by plain hooks. The model itself is never changed."""

import copy
import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from metaprobe.encoders.blocks import taps_of_blocks
from metaprobe.encoders.sites import Edit, Inputs, Site, Tap, Trial
from metaprobe.encoders.spec import WITH_HEAD
from metaprobe.foundation.devices import tensor_cores
from metaprobe.foundation.errors import InputError


class _Finished(Exception):
    """Ends a forward pass, from a hook."""


class Runner:
    """Runs a Hugging Face model, with or without its head.

    Its sites are found on the `trial` inputs. A residual layer is where the hidden state that the
    model reports passes through a module. One that passes through none can be read, but not edited.

    Attributes
    ----------
    body : the part of the model that reads text.
    parameters : those of the body's `forward`.
    cache_name : that of the parameter, and the output, that holds the keys and values.
    widths : each residual layer's width.
    """

    def __init__(self, model: Any, trial: Inputs) -> None:
        self.model, self.body = model, text_part(model)
        self.parameters = parameters = inspect.signature(self.body.forward).parameters
        self._options = {"return_dict": True} | (
            {"use_cache": False} if "use_cache" in parameters else {}
        )
        # transformers 5.27 gave this argument its shorter name.
        self.cache_name = "cache" if "cache" in parameters else "past_key_values"
        with restoring_modules(self.body), evaluating(self.body), uncompiled():
            self._inputs, self._trial = trial, Trial(self.body, trial | self._options)
        self.widths = [states.shape[-1] for states in self._trial.layers]
        self.depth = len(self.widths) - 1
        self._residual = [self._trial.residual(layer) for layer in range(self.depth + 1)]
        self._site_widths: dict[Site, int] = {}
        self._taps: dict[Site, Tap] = {}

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
        heads = None
        with suppress(Exception):  # a config whose layers differ has an exception of its own
            heads = config.num_attention_heads
        if not isinstance(heads, int):
            raise InputError(
                f"This {type(self.body).__name__} states no single number of attention heads."
            )
        return heads

    def width(self, site: Site) -> int:
        """For heads, that of all of them side by side."""
        if site.kind == "residual":
            return self.widths[site.layer]
        if site not in self._site_widths:
            with evaluating(self.body):
                self._site_widths[site] = self.read(self._inputs, [site])[0][0, 0].numel()
        return self._site_widths[site]

    @torch.no_grad()
    def read(self, inputs: Inputs, sites: Sequence[Site]) -> list[Tensor]:
        """The states at each site. The pass ends as soon as it has reached them all."""
        found: dict[Site, Tensor] = {}
        hooked = {site for site in sites if site.kind != "residual" or self._residual[site.layer]}

        def keep(site: Site, states: Tensor) -> None:
            # The model may go on to add to this tensor in place, and may have padded it.
            found[site] = states[:, : inputs["input_ids"].shape[1]].clone()
            if len(found) == len(set(sites)):
                raise _Finished

        keepers = {site: partial(keep, site) for site in hooked}
        options = self._options | {"output_hidden_states": len(hooked) < len(set(sites))}
        with restoring_modules(self.body), self.editing(keepers), suppress(_Finished):
            output = self.body(**options | inputs)
            found |= {site: output.hidden_states[site.layer] for site in set(sites) - hooked}
        return [found[site] for site in sites]

    def read_stacked(self, inputs: Inputs, sites: Sequence[Site]) -> Tensor:
        """(batch, sites, tokens, width), on the inputs' device. A narrower site ends in zeros."""
        with tensor_cores(False):  # torch's default for convolutions is TF32
            read = [s.flatten(2).to(inputs["input_ids"].device) for s in self.read(inputs, sites)]
        width = max(states.shape[-1] for states in read)
        return torch.stack([pad(states, (0, width - states.shape[-1])) for states in read], 1)

    @contextmanager
    def editing(self, edits: Mapping[Site, Edit]) -> Iterator[None]:
        """Within the block, every pass of the model has these edits, whoever calls it."""
        self._taps |= {site: self._tap(site) for site in edits if site not in self._taps}
        with ExitStack() as hooks, uncompiled():
            for site, edit in edits.items():
                hooks.enter_context(self._taps[site].hook(edit))
            yield

    @cached_property
    def _taps_of_blocks(self) -> list[dict[str, Tap]]:
        with restoring_modules(self.body), evaluating(self.body), uncompiled():
            return taps_of_blocks(self.blocks, partial(self.body, **self._inputs, **self._options))

    def _tap(self, site: Site) -> Tap:
        model = f"this {type(self.body).__name__}"
        if site.kind == "residual":
            taps = {layer: Tap(point) for layer, point in enumerate(self._residual) if point}
        else:
            # A block that does not pass the reported states on, as XLNet's, has other axes.
            taps = {
                layer: found[site.kind]
                for layer, found in enumerate(self._taps_of_blocks)
                if site.kind in found and self._residual[layer]
            }
        if site.kind == "heads" and taps:
            if (tap := taps.get(site.layer)) and tap.heads != self.n_heads:
                raise InputError(
                    f"Layer {site.layer} of {model} has {tap.heads} heads, and its config states "
                    f"{self.n_heads}, so it has no site 'heads'. Choose other layers."
                )
            taps = {layer: tap for layer, tap in taps.items() if tap.heads == self.n_heads}
        if site.layer not in taps:
            others = f" The layers that have it are {list(taps)}." if taps else ""
            raise InputError(
                f"No module of {model} holds the site {site.kind!r} of layer {site.layer}.{others} "
                f"Its residual layers, 0 to {self.depth}, can be read."
            )
        return taps[site.layer]


@contextmanager
def uncompiled() -> Iterator[None]:
    """Within the block, compiled code is set aside, since it would ignore any new hook."""
    with torch.compiler.set_stance("force_eager"):
        yield


@contextmanager
def setting(owner: Any, name: str, value: Any) -> Iterator[None]:
    """Give an object an attribute of its own within the block."""
    before = vars(owner).copy()
    vars(owner)[name] = value
    try:
        yield
    finally:
        del vars(owner)[name]
        vars(owner).update({name: before[name]} if name in before else {})


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Turn dropout off within the block."""
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        yield
    finally:
        for module, is_training in modes.items():
            module.training = is_training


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


def shallow_copy_of(cache: Any) -> Any:
    """A cache of keys and values with layers of its own, which hold the given cache's tensors."""
    copied = copy.copy(cache)
    copied.layers = list(map(copy.copy, cache.layers))
    return copied


def input_device(model: Any) -> torch.device:
    """The device of the model's first weights that are not offloaded to disk."""
    return next((w.device for w in model.parameters() if not w.is_meta), torch.device("cpu"))


def text_part(model: Any) -> Any:
    """The part of a model that reads text, without any head or decoder."""
    if model.config.model_type == "encoder-decoder":
        return text_part(model.encoder)
    if WITH_HEAD.search(type(model).__name__):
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
