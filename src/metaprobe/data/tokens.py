"""Every token's vector of some texts, with no padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaprobe.foundation.errors import InputError
from metaprobe.foundation.origins import Origin

Piece = tuple[str, str]  # the characters since the last token, such as a space, and the token's own


@dataclass(frozen=True, repr=False, eq=False)
class TokenVectors:
    """What `embed` returns with `pooling="none"`.

    `tokens[i]` is the (tokens, width) array of text i, after any axis of layers. A slice, a mask or
    a list of rows selects texts.

    Attributes
    ----------
    vectors : (all tokens, width), after any axis of layers. The texts follow one another.
    bounds : where each text's tokens start in `vectors`, and then where the last one's end.
    tokens : for each text, the characters of each token. They include any template's, and the names
        of special tokens.
    origin : the arguments of `embed` that made them.
    """

    vectors: np.ndarray
    bounds: np.ndarray
    pieces: Sequence[Sequence[Piece]]
    origin: Origin

    @property
    def tokens(self) -> list[list[str]]:
        return [[token for _, token in own] for own in self.pieces]

    def __len__(self) -> int:
        return len(self.pieces)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, chosen: Any) -> Any:
        rows, axis = np.arange(len(self))[chosen], int(isinstance(self.origin["layer"], list))
        starts, ends = self.bounds[rows], self.bounds[rows + 1]
        if not np.ndim(rows):
            return self.vectors[:, starts:ends] if axis else self.vectors[starts:ends]
        tokens = np.concatenate([np.arange(0), *map(np.arange, starts, ends)])
        bounds, pieces = np.r_[0, np.cumsum(ends - starts)], [self.pieces[row] for row in rows]
        return TokenVectors(self.vectors.take(tokens, axis), bounds, pieces, self.origin)

    def __repr__(self) -> str:
        return f"TokenVectors({len(self)} texts, with vectors of the shape {self.vectors.shape})"

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise InputError(
            "These are the vectors of every token, where one vector for each text is needed. Give "
            "`embed` another `pooling`, or give these to `LinearProbe`."
        )

    def _at(self, origin: Origin) -> np.ndarray:
        """(all tokens, width), at the layer and the head of a probe that has this origin."""
        for key in ("model", "site"):
            if origin.get(key, self.origin[key]) != self.origin[key] and not (
                key == "model" and (origin.get("loaded") or self.origin.get("loaded"))
            ):
                raise InputError(
                    f"The probe reads the {key} {origin[key]!r}, and these tokens are from "
                    f'{self.origin[key]!r}. `probe.embed(texts, pooling="none")` gives its own.'
                )
        layers = np.atleast_1d(self.origin["layer"]).tolist()
        if (layer := origin.get("layer", layers[0] if len(layers) == 1 else None)) not in layers:
            wanted = "one layer" if layer is None else f"layer {layer}"
            raise InputError(f"The probe reads {wanted}, and these tokens are from {layers}.")
        is_stack = isinstance(self.origin["layer"], list)
        vectors = self.vectors[layers.index(layer)] if is_stack else self.vectors
        return vectors[:, origin["head"]] if "head" in origin else vectors.reshape(len(vectors), -1)
