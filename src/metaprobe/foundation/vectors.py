"""`Vectors`: a NumPy array in which every vector knows where it came from.

Beside the numbers lies an array of *tags*, with the same axes but a last one of length 1. A tag has
its vector's layer and head, and a checksum. An operation that moves whole vectors moves the tags in
the same way. After any other, the tags are dropped, so an origin is either right or absent.

The checksum is the vector's inner product with fixed random weights. It reveals a change that was
made in place, even through a plain view or a torch tensor that shares the memory.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Self

import numpy as np

from metaprobe.foundation.origins import Origin, without

NONE = -1  # in a tag: no head; or a layer that is no longer known
TOLERANCE = 2e-3  # of a vector's length: more than a cast to float16 moves its checksum
_TAG = np.dtype([("layer", "i4"), ("head", "i4"), ("checksum", "f4"), ("tolerance", "f4")])
_OF_EACH_VECTOR = ("layer", "head", "changed")  # the fields of an origin that the tags hold


def _moving_vectors(name: str) -> Callable:
    """The method of `ndarray` with this name, applied to the tags too."""

    def method(self: "Vectors", *arguments: Any, **options: Any) -> Any:
        return self._moved(lambda array: getattr(array, name)(*arguments, **options))

    method.__name__, method.__doc__ = name, getattr(np.ndarray, name).__doc__
    return method


class Vectors(np.ndarray):
    """What `embed` returns: a NumPy array that knows how its vectors were made.

    The origin follows slices, masks, copies, concatenation, pickling and `train_test_split`.
    Arithmetic keeps the layers' numbers, and marks the vectors as changed. `np.asarray` gives a
    plain array, and so do data frames, torch and scikit-learn's transformers.

    Attributes
    ----------
    origin : dict
        The model, site, layer, pooling and template. It is empty if they are not known.
    """

    _recipe: Origin  # the part of the origin that all the vectors share
    _tags: np.ndarray | None

    @classmethod
    def made_by(
        cls, values: np.ndarray, origin: Origin, layers: Sequence[int], by_head: bool = False
    ) -> Self:
        """`values` is (layers, rows, width), or `by_head` (layers, rows, heads, head width)."""
        heads = np.arange(values.shape[2])[:, None] if by_head else NONE
        tags = _new_tags(values, np.reshape(layers, (-1, *[1] * (values.ndim - 1))), heads)
        return _tagged(values, without(origin, _OF_EACH_VECTOR), tags)

    @property
    def origin(self) -> Origin:
        if (tags := self._known_tags) is None or not tags.size or NONE in tags["layer"]:
            return {}
        layers, heads = (_in_order_met(tags[field]) for field in ("layer", "head"))
        origin = self._recipe.copy()
        origin["layer"] = layers[0] if len(layers) == 1 else layers
        if heads != [NONE]:
            origin["head"] = heads[0] if len(heads) == 1 else heads
        with np.errstate(all="ignore"):
            errors = np.abs(_checksums(np.asarray(self)) - tags["checksum"])
        if not (errors <= tags["tolerance"]).all():  # the checksum is NaN after arithmetic
            origin["changed"] = True
        return origin

    def with_origin(self, origin: Origin) -> Self:
        """A view of the same vectors, at the same layers, that are otherwise of this origin."""
        return _tagged(np.asarray(self), without(origin, _OF_EACH_VECTOR), self._known_tags)

    @property
    def _known_tags(self) -> np.ndarray | None:
        """The tags, unless the array's shape has been set in place since."""
        return self._tags if _fit(self._tags, self) else None

    def __array_finalize__(self, _source: Any) -> None:
        self._recipe, self._tags = {}, None

    def __getitem__(self, key: Any) -> Any:
        values, tags = np.asarray(self)[key], self._known_tags
        if tags is None or (found := _key_of_vectors(key, self.shape)) is None:
            return values
        rows, is_whole = found
        return _tagged(values, self._recipe, tags[rows] if is_whole else _changed(tags[rows]))

    def __setitem__(self, key: Any, values: Any) -> None:
        """Plain numbers leave the tags, whose checksums then show the change."""
        np.asarray(self)[key] = values
        if (tags := self._known_tags) is None or not isinstance(values, Vectors):
            return
        rows, is_whole = _key_of_vectors(key, self.shape) or (..., False)
        if is_whole and values._known_tags is not None and values._recipe == self._recipe:
            tags[rows] = values._tags
        elif is_whole:
            tags["layer"][rows] = NONE

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **options: Any) -> Any:
        outputs = options.get("out", ())
        result = getattr(ufunc, method)(*_plain(inputs), **_plain(options))
        if ufunc is np.matmul and np.ndim(inputs[1]) == 2 and not isinstance(inputs[1], Vectors):
            inputs = inputs[:1]  # a linear map of each vector
        elif method != "__call__" or ufunc.signature or ufunc.nout > 1:
            return outputs[0] if len(outputs) == 1 else result
        combined = _after_arithmetic(result, inputs)
        if not outputs:
            return combined
        if isinstance(outputs[0], Vectors):
            outputs[0]._take_tags(combined)
        return outputs[0]

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        first, rest = next(iter(arguments), None), arguments[1:]
        if function is np.concatenate and arguments and options.get("out") is None:
            return _joined(list(arguments[0]), lambda parts: function(parts, *rest, **options))
        if function in (np.copy, np.delete) and first is self:
            return self._moved(lambda array: function(array, *rest, **options))
        if function in (np.nan_to_num, np.round) and first is self:
            values = function(np.asarray(self), *rest, **options)
            return _tagged(values, self._recipe, self._tags_for(values))
        return super().__array_function__(function, types, arguments, options)

    def __reduce_ex__(self, _protocol: Any) -> Any:
        return _unpickled, (np.asarray(self), self._recipe, self._known_tags)

    def __copy__(self) -> Any:
        return self.copy("K")

    def __deepcopy__(self, _memo: Any) -> Any:
        return self.copy("K")

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def astype(self, *arguments: Any, **options: Any) -> Any:
        values = np.asarray(self).astype(*arguments, **options)
        return _tagged(values, self._recipe, self._tags_for(values))

    def reshape(self, *shape: Any, **options: Any) -> Any:
        values = np.asarray(self).reshape(*shape, **options)
        tags = self._tags_for(values)
        if tags is None or options.get("order", "C") != "C":
            return values
        if values.shape[-1:] != self.shape[-1:]:
            return self._heads_side_by_side(values)
        return _tagged(values, self._recipe, tags.reshape(*values.shape[:-1], 1))

    def squeeze(self, axis: Any = None) -> Any:
        return self.reshape(np.asarray(self).squeeze(axis).shape)

    compress = _moving_vectors("compress")
    copy = _moving_vectors("copy")
    repeat = _moving_vectors("repeat")
    swapaxes = _moving_vectors("swapaxes")
    take = _moving_vectors("take")
    transpose = _moving_vectors("transpose")

    def _heads_side_by_side(self, values: np.ndarray) -> Any:
        """The reshaped `values`, as the site's whole vectors if each joins one layer's heads."""
        tags = self._tags
        if tags is None or self.ndim < 2 or values.shape[:-1] != self.shape[:-2]:
            return values
        layers = tags["layer"][..., 0, :]
        if NONE in tags["head"] or (tags["layer"][..., 0] != layers).any():
            return values
        joined = _new_tags(values, layers, NONE)
        is_in_order = (tags["head"][..., 0] == np.arange(self.shape[-2])).all()
        is_same = is_in_order and not self.origin.get("changed")
        return _tagged(values, self._recipe, joined if is_same else _changed(joined))

    def _moved(self, move: Callable[[np.ndarray], np.ndarray]) -> Any:
        values, tags = move(np.asarray(self)), self._known_tags
        if tags is not None and np.shape(values)[-1:] == self.shape[-1:]:
            with suppress(IndexError, TypeError, ValueError):  # it reached into the vectors
                return _tagged(values, self._recipe, move(tags))
        return values

    def _tags_for(self, values: np.ndarray) -> np.ndarray | None:
        """The tags for these vectors in another form: shared if the memory is, or else a copy."""
        tags = self._known_tags
        return tags if tags is None or np.may_share_memory(self, values) else tags.copy()

    def _take_tags(self, result: np.ndarray) -> None:
        """After arithmetic in place, which the array's views and its base must see too."""
        if (tags := self._known_tags) is None:
            return
        if isinstance(result, Vectors) and result._recipe.items() <= self._recipe.items():
            tags[...] = result._tags
        else:
            tags["layer"] = NONE


def origin_of(array: Any) -> Origin:
    """How an array's vectors were made. It is empty for any array but `Vectors`."""
    return array.origin if isinstance(array, Vectors) else {}


def _tagged(values: Any, recipe: Origin, tags: np.ndarray | None) -> Any:
    """`values` as `Vectors`, if there is one tag for each of its vectors."""
    if not (isinstance(values, np.ndarray) and values.dtype.kind == "f" and _fit(tags, values)):
        return values
    vectors = values.view(Vectors)
    vectors._recipe, vectors._tags = recipe, tags
    return vectors


def _unpickled(values: np.ndarray, recipe: Origin, tags: np.ndarray | None) -> Any:
    """Out-of-band pickling, as joblib's, may give back read-only tags."""
    return _tagged(np.asarray(values), recipe, None if tags is None else np.array(tags))


def _fit(tags: np.ndarray | None, values: np.ndarray) -> bool:
    return tags is not None and values.ndim > 0 and tags.shape == (*values.shape[:-1], 1)


def _new_tags(values: np.ndarray, layers: Any, heads: Any) -> np.ndarray:
    tags = np.empty((*values.shape[:-1], 1), _TAG)
    tags["layer"], tags["head"], tags["checksum"] = layers, heads, _checksums(values)
    tags["tolerance"] = TOLERANCE * np.sqrt(np.vecdot(values, values))[..., None]
    return tags


def _in_order_met(numbers: np.ndarray) -> list[int]:
    distinct, firsts = np.unique(numbers, return_index=True)
    return distinct[np.argsort(firsts)].tolist()


def _changed(tags: np.ndarray) -> np.ndarray:
    tags = np.array(tags)
    tags["checksum"] = np.nan
    return tags


@cache
def _checksum_weights(width: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, width).astype(np.float32)


def _checksums(values: np.ndarray) -> np.ndarray:
    return np.vecdot(values, _checksum_weights(values.shape[-1]))[..., None]


def _plain(given: Any) -> Any:
    """The same arguments, with every `Vectors` as a plain view."""
    if isinstance(given, dict):
        return {name: _plain(value) for name, value in given.items()}
    if isinstance(given, tuple):
        return tuple(map(_plain, given))
    return np.asarray(given) if isinstance(given, Vectors) else given


def _key_of_vectors(key: Any, shape: tuple[int, ...]) -> tuple[tuple, bool] | None:
    """An index for the tags, and whether it keeps each vector whole. None if it breaks them up."""
    items = [
        item if item is None or item is ... or isinstance(item, slice) else np.asarray(item)
        for item in (key if isinstance(key, tuple) else (key,))
    ]
    arrays = [item for item in items if isinstance(item, np.ndarray)]
    indexed = sum(item.ndim if item.dtype == bool else 1 for item in arrays)
    indexed += sum(isinstance(item, slice) for item in items)
    given = key if isinstance(key, tuple) else (key,)
    has_ellipsis = any(item is ... for item in items[:-1])
    if not items or items[-1] is ... or (indexed < len(shape) and not has_ellipsis):
        return given, True
    if isinstance(last := items[-1], slice):
        return (*given[:-1], slice(None)), last.indices(shape[-1]) == (0, shape[-1], 1)
    if len(arrays) == 1 and arrays[0].ndim == 1 and last is arrays[0]:
        return (*given[:-1], slice(None)), False
    return None


def _joined(parts: list, join: Callable[[list], np.ndarray]) -> Any:
    """Concatenated vectors keep their origin if they were all made in one way."""
    values = join([_plain(part) for part in parts])
    known = [part for part in parts if isinstance(part, Vectors) and part._known_tags is not None]
    if len(known) == len(parts) and all(part._recipe == known[0]._recipe for part in known):
        with suppress(TypeError, ValueError):  # they were joined within the vectors, or cast
            return _tagged(values, known[0]._recipe, join([part._tags for part in known]))
    return values


def _after_arithmetic(result: Any, inputs: tuple) -> Any:
    """The result keeps each layer, head and field of the origin on which its operands agree."""
    operands = [given for given in inputs if isinstance(given, Vectors)]
    known = [tags for operand in operands if (tags := operand._known_tags) is not None]
    if not known or len(known) < len(operands) or not np.ndim(result):
        return result
    tags = _changed(np.broadcast_to(known[0], (*result.shape[:-1], 1)))
    for other in known[1:]:
        tags["layer"][(other["layer"] != tags["layer"]) | (other["head"] != tags["head"])] = NONE
    first, *others = (operand._recipe for operand in operands)
    differing = [key for key in first for other in others if other.get(key) != first.get(key)]
    return _tagged(result, without(first, differing), tags)
