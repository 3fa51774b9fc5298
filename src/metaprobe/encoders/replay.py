"""A batch's plain pass, kept so that an edited pass computes only what its edits can change.

There are three shortcuts. The tokens before the first edited one keep their keys and values. The
blocks before the edited site give their stored outputs. The head computes only the logits that are
read. Each is used only if it gives a plain pass's answers.
"""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

from metaprobe.encoders.answers import Answers, padding_of
from metaprobe.encoders.huggingface import HuggingFaceEncoder
from metaprobe.encoders.prefix_sharing import KeysAndValues, cache_of, held_in
from metaprobe.encoders.runner import restoring_modules, setting
from metaprobe.encoders.sites import Edit, Inputs, Site, edited
from metaprobe.foundation.devices import tensor_cores
from metaprobe.foundation.errors import InputError, is_device_failure

SHORTCUTS = ("logits", "blocks", "cache")
MAX_ROWS = 256  # in one pass, each of which has a copy of its sequence's keys and values
MAX_CACHED_TOKENS = 8192


class Replay:
    """Sequences of one length, whose logits are read at the positions `read_at` of each.

    Attributes
    ----------
    start : the first position that an edit may change. It is 0 unless keys and values are kept.
    """

    def __init__(
        self, answers: Answers, inputs: Inputs, read_at: Tensor, shortcuts: set[str], start: int
    ) -> None:
        self.encoder, self.way, self.shortcuts = answers.encoder, answers.way, shortcuts
        self.inputs, self.read_at = inputs, read_at.to(self.encoder.device)
        self.is_cached = "cache" in shortcuts and self.encoder.is_causal
        self.start = start if self.is_cached else 0
        self._held: KeysAndValues = []
        self._outputs: dict[Any, Any] = {}  # each block's, before any hook

    @torch.no_grad()
    def record(
        self,
        ids: Tensor | None,
        prefixes: KeysAndValues | None = None,
        readers: Mapping[Site, Edit] | None = None,
    ) -> Tensor:
        """Make the plain pass, and return its `logits`.

        `prefixes` are the keys and values before `start`, if known. `readers` see its sites.
        """
        runner, rows = self.encoder.runner, torch.arange(len(self.read_at))
        cache = cache_of(prefixes or []) if self.is_cached else None
        if self.start and not prefixes:
            before = {name: values[:, : self.start] for name, values in self.inputs.items()}
            with tensor_cores(False):
                runner.body(**before, **{runner.cache_name: cache}, use_cache=True)
        with ExitStack() as hooks:
            for block in runner.blocks if "blocks" in self.shortcuts else ():
                hooks.enter_context(block.register_forward_hook(self._keep, prepend=True))
            logits = self._run(rows, ids, readers or {}, self.start, cache, 0)
        self._held = held_in(cache) if self.is_cached else []
        return logits

    @property
    def prefixes(self) -> KeysAndValues:
        return [(k[:, :, : self.start], v[:, :, : self.start]) for k, v in self._held if self.start]

    def logits(
        self, rows: Tensor, ids: Tensor | None, edits: Mapping[Site, Edit], start: int
    ) -> Tensor:
        """(rows, positions read, answers). `ids` has each row's tokens, or is None for all.

        The edits see the states from `start` on. It is at least `self.start`, or 0 if not cached.
        """
        first = min((site.layer for site in edits), default=0) if self._outputs else 0

        def before_start(held: Tensor, block: int) -> Tensor:
            if block < first:  # a skipped block's give only their length
                return held[:1, :1, :start, :1].expand(len(rows), -1, -1, -1)
            return held[rows.to(held.device), :, :start]

        kept = enumerate(self._held if start else ())
        cache = cache_of(
            [(before_start(k, block), before_start(v, block)) for block, (k, v) in kept]
        )
        return self._run(rows, ids, edits, start, cache if start else None, first)

    def capacity(self, start: int) -> int:
        """How many rows to give `logits` at once."""
        by_tokens = self.encoder.batcher.tokens // (self.inputs["input_ids"].shape[1] - start)
        return max(1, min(MAX_ROWS, by_tokens, MAX_CACHED_TOKENS // max(start, 1)))

    def _run(
        self,
        rows: Tensor,
        ids: Tensor | None,
        edits: Mapping[Site, Edit],
        start: int,
        cache: Any,
        first_block: int,
    ) -> Tensor:
        whole, runner, rows = self.encoder.whole, self.encoder.runner, rows.to(self.encoder.device)
        inputs: dict[str, Any] = {name: held[rows, start:] for name, held in self.inputs.items()}
        inputs["attention_mask"] = self.inputs["attention_mask"][rows]
        inputs |= {} if cache is None else {runner.cache_name: cache, "use_cache": True}
        head, read_at = whole.get_output_embeddings(), self.read_at[rows] - start
        is_narrow = "logits" in self.shortcuts and type(head) is torch.nn.Linear
        with ExitStack() as stack:
            for context in (restoring_modules(whole), runner.editing(edits), tensor_cores(False)):
                stack.enter_context(context)
            if skipped := runner.blocks[:first_block]:
                stored = edited(
                    self._outputs[skipped[-1]],
                    lambda states: states[rows.to(states.device), start - self.start :],
                )
                for block in skipped:
                    stack.enter_context(setting(block, "forward", lambda *_, **__: stored))
            if is_narrow:
                stack.enter_context(setting(head, "forward", partial(_logits, head, read_at, ids)))
            if self.way == "classifier" and padding_of(self.encoder) is None:
                # A decoder's refuses a batch if it names no token for padding.
                stack.enter_context(setting(whole.config.get_text_config(), "pad_token_id", -1))
            logits = whole(**inputs, return_dict=True).logits
        if self.way == "classifier":
            return _of_ids(logits[:, None], ids).float()
        return (logits if is_narrow else _of_ids(_at(logits, read_at), ids)).float()

    def _keep(self, block: Any, _arguments: tuple, output: Any) -> None:
        self._outputs[block] = edited(output, torch.clone)


def sound_shortcuts(encoder: HuggingFaceEncoder, tried: Callable[[set[str]], Tensor]) -> set[str]:
    """The shortcuts with which `tried` gives the log odds that it gives with none."""
    plain, sound = tried(set()), set[str]()
    if not plain.isfinite().all():
        raise InputError(
            f"The answers of {encoder.spec.name} are not finite. Its checkpoint may lack its "
            "head's weights, or its `precision` may be too low."
        )
    rounding = max(1e-3, 8 * torch.finfo(encoder.model.dtype).eps)
    for added in (set(SHORTCUTS), *({name} for name in SHORTCUTS)):  # as a rule, all are sound
        try:
            if added - sound and torch.allclose(tried(sound | added), plain, rounding, rounding):
                sound |= added
        except Exception as error:  # a model that cannot take a shortcut may fail in any way
            if is_device_failure(error):
                raise
    return sound


def _at(states: Tensor, positions: Tensor) -> Tensor:
    rows = torch.arange(len(states), device=states.device)
    return states[rows[:, None], positions.to(states.device)]


def _of_ids(logits: Tensor, ids: Tensor | None) -> Tensor:
    if ids is None:
        return logits
    return logits.gather(2, ids[:, None].expand(-1, logits.shape[1], -1).to(logits.device))


def _logits(head: Any, positions: Tensor, ids: Tensor | None, states: Tensor) -> Tensor:
    """A few logits are computed in float32, since bfloat16 would round each to an eighth or so."""
    if ids is None:
        return linear(_at(states, positions), head.weight, head.bias)
    ids = ids.to(head.weight.device)
    logits = _at(states, positions).float() @ head.weight[ids].float().mT
    return logits if head.bias is None else logits + head.bias[ids][:, None]
