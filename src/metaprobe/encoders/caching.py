"""`embed(cache=…)`: a store for each way of making vectors, and its results as memory maps."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from filelock import FileLock

from metaprobe.data.dataset import Dataset
from metaprobe.encoders.base import Encoder
from metaprobe.encoders.extraction import is_apart, located, notes_by_example
from metaprobe.encoders.resuming import StoredExamples, embed_lacking, example_keys, keep_first_day
from metaprobe.encoders.spec import READING
from metaprobe.encoders.vector_store import Part, VectorStore
from metaprobe.foundation.artefacts import filling_array
from metaprobe.foundation.digests import short_digest
from metaprobe.foundation.disk import require_disk
from metaprobe.foundation.errors import Note

if TYPE_CHECKING:
    from metaprobe.encoders.huggingface import HuggingFaceEncoder


def cached_vectors(
    encoder: Encoder, dataset: Dataset, widths: Mapping[int, int], pooling: str, folder: Path
) -> tuple[np.ndarray, list[Note]]:
    """(layers, examples, width), and notes. `widths` has each layer's, and `folder` is a store.

    The result is itself a part of the store, and takes the place of the parts that it was made of.
    """
    store, layers, keys = VectorStore(folder), list(widths), example_keys(dataset)
    result = Part(folder / f"result-{short_digest([layers, keys])}.npy", layers, keys)
    keep_first_day(encoder, dataset.passages, folder)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        notes, shape = {}, (len(layers), len(dataset), max(widths.values()))
        if not result.path.exists():
            stored = StoredExamples(
                store, dataset, layers, is_apart(encoder, dataset), encoder.heads
            )
            rows = len(dataset) + len(stored.lacking()[0])
            remedy = "Use fewer layers or texts, or another `cache`"
            require_disk("The vectors", 4 * rows * shape[0] * shape[2], folder, remedy)
            notes = embed_lacking(encoder, [stored], pooling)
            with filling_array(result.path, shape) as vectors:
                for matrix, (layer, width) in zip(vectors, widths.items(), strict=True):
                    stored.copy(layer, matrix[:, :width])
            result.publish()
            _delete_parts_within(result, store)
    of_examples = located(dataset, notes_by_example(encoder, dataset, notes))
    return result.vectors(), [*encoder.model_notes, *of_examples]


def _delete_parts_within(result: Part, store: VectorStore) -> None:
    """An earlier result stays, since the user may still hold it."""
    keys = set(result.keys)
    for part in store.parts():
        is_within = keys.issuperset(part.keys) and set(result.layers).issuperset(part.layers)
        if is_within and not part.path.name.startswith("result-"):
            with suppress(OSError):  # Windows keeps a file that is still mapped
                part.delete()


def maker_digest(encoder: Encoder, described: Mapping[str, Any], loaded: Any = None) -> str:
    """Equal only for vectors that one model makes in one way, whatever it is given to read.

    `described` names the model, the site and the pooling. A name says nothing of a model that the
    user has `loaded`, and may since have trained, adapted or hooked, so that is examined.
    """
    facts = [described, READING, encoder.dtype, encoder.default_pooling]
    if loaded is not None:
        encoder = cast("HuggingFaceEncoder", encoder)
        prompt = getattr(encoder, "prompt", "")
        tokenizer, tokenizing = encoder.tokenizer, encoder.tokenizing
        pieces = [tokenizer.get_vocab(), tokenizing.prefix, tokenizing.suffix, encoder.limit]
        # The trial's states show hooks and adapters' switches, which the weights do not.
        tensors = [*loaded.state_dict().values(), encoder.trial_states()]
        facts += [prompt, pieces, tokenizer.chat_template, encoder.model.config.to_json_string()]
        facts += [repr(loaded), encoder.layer_width(encoder.depth)]  # a sentence model's pooling
        facts += map(_tensor_digest, tensors)
    return short_digest(facts)


def _tensor_digest(tensor: Any) -> str:
    if not isinstance(tensor, torch.Tensor) or tensor.is_meta:  # as a weight offloaded to disk is
        return repr(tensor)
    content = tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8)
    return hashlib.sha256(content.numpy().data).hexdigest()
