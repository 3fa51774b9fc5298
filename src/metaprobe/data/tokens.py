"""Every token's vector of some texts, with no padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from metaprobe.foundation.errors import InputError
from metaprobe.foundation.origins import Origin
from metaprobe.foundation.vectors import origin_of

Piece = tuple[str, str]  # the characters since the last token, such as a space, and the token's own


@dataclass(frozen=True, repr=False, eq=False)
class TokenVectors:
    """What `embed` returns with `pooling="none"`.

    `tokens[i]` is the (tokens, width) array of text i, after any axis of layers. A slice, a mask or
    a list of rows selects texts.

    Attributes
    ----------
    vectors : ndarray of shape (all tokens, width)
        The tokens' vectors, after any axis of layers. The texts follow one another.
    bounds : ndarray of int
        Where each text's tokens start in `vectors`, and then where the last text's end.
    tokens : list of lists of str
        For each text, the characters of each token. They include any template's, and the names of
        special tokens.
    origin : dict
        How the vectors were made, as for `Vectors`.
    """

    vectors: np.ndarray
    bounds: np.ndarray
    pieces: Sequence[Sequence[Piece]]
    _token_axis: int  # 1 if there is an axis of layers

    @classmethod
    def of_pieces(
        cls, vectors: np.ndarray, pieces: Sequence[Sequence[Piece]], token_axis: int = 0
    ) -> "TokenVectors":
        return cls(vectors, np.cumsum([0, *map(len, pieces)]), pieces, token_axis)

    @property
    def origin(self) -> Origin:
        return origin_of(self.vectors)

    @property
    def tokens(self) -> list[list[str]]:
        return [[token for _, token in own] for own in self.pieces]

    @property
    def shape(self) -> tuple[int]:
        """The number of texts. With this, scikit-learn splits them as it would an array."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.pieces)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, chosen: Any) -> Any:
        rows, axis = np.arange(len(self))[chosen], self._token_axis
        starts, ends = self.bounds[rows], self.bounds[rows + 1]
        if not np.ndim(rows):
            return self.vectors[:, starts:ends] if axis else self.vectors[starts:ends]
        tokens = np.concatenate([np.arange(0), *map(np.arange, starts, ends)])
        bounds, pieces = np.r_[0, np.cumsum(ends - starts)], [self.pieces[row] for row in rows]
        return TokenVectors(self.vectors.take(tokens, axis), bounds, pieces, axis)

    def __repr__(self) -> str:
        return f"TokenVectors({len(self)} texts, with vectors of the shape {self.vectors.shape})"

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise InputError(
            "These are the vectors of every token, where one vector for each text is needed. Give "
            "`embed` another `pooling`, or give these to `LinearProbe`."
        )

    def _at(self, layer: int | None, head: int | None) -> np.ndarray:
        """(all tokens, width) at a probe's layer and head, where it has those and these do too."""
        vectors = self.vectors
        if self._token_axis:
            layers = [origin_of(matrix[:1]).get("layer") for matrix in vectors]
            if len(layers) > 1 and layer not in layers:
                wanted = "one layer" if layer is None else f"layer {layer}"
                raise InputError(f"The probe reads {wanted}, and these tokens are from {layers}.")
            vectors = vectors[layers.index(layer) if layer in layers else 0]
        has_head = head is not None and vectors.ndim == 3 and head < vectors.shape[1]
        return vectors[:, head] if has_head else vectors.reshape(len(vectors), -1)
