"""`steer`, which adds a direction to a model's activations while it generates."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from typing import Any, Literal

import numpy as np
import torch

from metaprobe.encoders.generation import Generation
from metaprobe.encoders.loading import transformer_of
from metaprobe.encoders.origins import of_loaded_model
from metaprobe.encoders.runner import Runner, input_device
from metaprobe.encoders.sites import Site
from metaprobe.encoders.spec import last_layer, select_layers
from metaprobe.foundation.arrays import from_torch
from metaprobe.foundation.errors import InputError, require
from metaprobe.foundation.origins import Origin, mismatches
from metaprobe.foundation.places import SITES, SiteKind


@contextmanager
def steer(
    model: Any,
    direction: Any,
    layer: int | None = None,
    strength: float = 1.0,
    *,
    site: SiteKind | None = None,
    head: int | None = None,
    position: Literal["all", "reply"] = "all",
) -> Iterator[None]:
    """Within a `with` block, add a direction to the tokens' activations at one site.

    The model is left as it was found, even after an error. One that is compiled runs uncompiled
    within the block, since compiled code would ignore the edit.

    Parameters
    ----------
    model : a loaded model
        One of transformers or PEFT. Call it, or its `generate`, inside the block.
    direction : Direction, or array-like of shape (width,)
        From `ProbedLayers.direction`, or any vector. A direction from another model is refused.
    layer : int, optional
        The layer to edit, numbered as in `embed`. By default it is the direction's own.
    strength : float, default=1
        In units of the direction's `gap`, so that 1 moves one label's mean to the other's. A plain
        vector is multiplied by it.
    site : {"residual", "attention", "mlp", "heads"}, optional
        As for `embed`. By default it is the direction's own, and for a plain vector "residual".
    head : int, optional
        The head, if the site is "heads". By default it is the direction's own.
    position : {"all", "reply"}, default="all"
        "reply" edits only the tokens that the model generates, and none of the prompt's. The first
        of them is therefore chosen as it would be without steering.

    Returns
    -------
    context manager
        It gives nothing to `as`.

    References
    ----------
    docs/interventions.md shows it with a probe's direction.

    Examples
    --------
    >>> import torch
    >>> from transformers import GPT2Config, GPT2LMHeadModel
    >>> from metaprobe import steer
    >>> model = GPT2LMHeadModel(GPT2Config(n_embd=4, n_layer=2, n_head=1)).eval()
    >>> before = model(ids := torch.tensor([[5, 6]])).logits
    >>> with steer(model, [1, 0, 0, 0], layer=1):
    ...     during = model(ids).logits
    >>> torch.equal(during, before), torch.equal(model(ids).logits, before)
    (False, True)
    """
    if hasattr(direction, "fit"):
        raise InputError("`steer` takes a direction, such as `probed.direction(...)`, not a probe.")
    origin: Origin = getattr(direction, "origin", Origin())
    site = site or origin.get("site", "residual")
    require("steer", "site", str(site), SITES)
    require("steer", "position", str(position), ["all", "reply"])
    layer = origin.get("layer") if layer is None else layer
    head = origin.get("head") if head is None and site == "heads" else head
    if layer is None:
        raise InputError("This direction does not know where it was found. Give `layer`.")
    if isinstance(model, str | PathLike):
        raise InputError("`steer` edits a model that you run. Load it with transformers first.")
    inner = transformer_of(model)
    _require_found_in(origin, inner)
    ids = torch.tensor([[5, 6, 7]], device=input_device(inner))
    runner = Runner(inner, {"input_ids": ids, "attention_mask": torch.ones_like(ids)})
    (number, *others) = select_layers(layer, last_layer(runner.depth, site))
    heads = runner.n_heads if site == "heads" else 1
    if others:
        raise InputError("Give one `layer`. To steer at several, nest a `steer` for each.")
    if site == "heads" and head not in range(heads):
        raise InputError(f'With site="heads", give a `head` from 0 to {heads - 1}.')
    if site != "heads" and head is not None:
        raise InputError(f'The site is {site!r}, which has no `head`. Give site="heads" too.')
    vector = np.asarray(from_torch(direction), np.float64) * getattr(direction, "gap", 1) * strength
    if vector.shape != (width := runner.width(Site(site, number)) // heads,):
        raise InputError(
            f"The direction has the shape {vector.shape}, and this site has {width} dimensions. "
            "Give one that was found in this model, at this site."
        )
    added = torch.zeros(heads, width)
    added[head or 0] = torch.from_numpy(vector)
    generation = Generation(inner, runner.body)

    def steered(states: torch.Tensor) -> torch.Tensor:
        first = generation.first_of_reply(states.shape[1]) if position == "reply" else 0
        return torch.cat([states[:, :first], states[:, first:] + added.to(states)], dim=1)

    following = generation.following() if position == "reply" else nullcontext()
    with runner.editing({Site(site, number): steered}), following:
        yield


def _require_found_in(origin: Origin, model: Any) -> None:
    """Refuse a direction that is not in this model's own coordinates."""
    remedy = "To add it all the same, give `direction.gap * direction.vector` and a `layer`."
    if origin.get("changed"):
        raise InputError(
            "The direction was found in vectors that had been changed, as by centring or "
            f"normalising, so it may not be in the model's own coordinates. {remedy}"
        )
    if differences := list(mismatches(origin, of_loaded_model(model) | {"untrained": False})):
        raise InputError(
            f"The direction was not found in this model, which has {differences[0]}. {remedy}"
        )
