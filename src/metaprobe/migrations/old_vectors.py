"""Whether vectors that an earlier release stored are those that the model really gives."""

import json
import logging
from pathlib import Path

import numpy as np
from pyarrow.parquet import read_schema

from metaprobe.data.dataset import Dataset
from metaprobe.encoders.spec import SHAPES, STRAY_SHARE, ModelSpec
from metaprobe.foundation import artefacts
from metaprobe.foundation.artefacts import Stamp
from metaprobe.foundation.errors import InputError

SAMPLE = 12  # examples that are embedded again, from the shortest to the longest

logger = logging.getLogger(__name__)


def needs_embedding(spec: ModelSpec, stamp: Stamp) -> bool:
    """The releases read the catalogue's models rightly, unless a text held special tokens."""
    has_special = any(kind == "special token" for kind, _ in stamp.info.get("notes", ()))
    reads_special = stamp.parameters.get("prompt", {}).get("special_tokens")
    return bool(spec.source and (spec.source not in SHAPES or has_special or reads_special))


def noted_mistake(spec: ModelSpec, stamp: Stamp, examples: Stamp) -> str | None:
    """A fault that the release only warned of."""
    kinds = {kind for kind, _ in stamp.info.get("notes", ())}
    trimmed = sum(count for _, count in examples.info.get("trimmed", {}).values())
    if "trimmed" in kinds and trimmed > STRAY_SHARE * sum(examples.info["splits"].values()):
        return "trimmed white space that changes the pooled token"
    takes_one_token = stamp.info.get("sentence_pooling") in ("first", "last")
    is_default = examples.info["unit"] == "sentence" and spec.sentence_pooling == "auto"
    if "windowed" in kinds and is_default:
        return "pooled one window of a long text" if takes_one_token else None
    return None


def may_be_read_otherwise(stamp: Stamp, examples: Path) -> bool:
    """Whether they are of a site, a conversation, a rendered chat or a sentence model's pair.

    The catalogue's models had the right sites in float32, and none of them is a sentence model.
    """
    is_listed = stamp.parameters["model"].get("source") in SHAPES
    if "site" in stamp.parameters and not (is_listed and stamp.info.get("dtype") == "float32"):
        return True
    has_special = any(kind == "special token" for kind, _ in stamp.info.get("notes", ()))
    columns = read_schema(examples).names if examples.exists() else []
    return has_special or "messages" in columns or ("text_pair" in columns and not is_listed)


def found_mistake(local: dict, examples: str, matrices: list[str]) -> str | None:
    """For vectors up to 0.2.0."""
    return _elsewhere(local, examples, matrices, may_have_moved=True)


def found_difference(local: dict, examples: str, matrices: list[str]) -> str | None:
    """For vectors that `may_be_read_otherwise`."""
    return _elsewhere(local, examples, matrices, may_have_moved=False)


def _elsewhere(local: dict, examples: str, matrices: list[str], may_have_moved: bool) -> str | None:
    """Embed a sample again, in a process of its own, since Snakemake should not load torch."""
    from loky import ProcessPoolExecutor

    logger.warning(
        "Checking, once, that the stored vectors in %s are right.", Path(matrices[0]).parent
    )
    with ProcessPoolExecutor(1) as elsewhere:
        return elsewhere.submit(
            _compare, ModelSpec(**local), examples, matrices, may_have_moved
        ).result()


def _compare(
    spec: ModelSpec, examples: str, matrices: list[str], may_have_moved: bool
) -> str | None:
    """`may_have_moved` says that the release merged adapters, and batched any model's texts."""
    from metaprobe.encoders.batching import Batches
    from metaprobe.encoders.extraction import are_same_vectors, extract, vector_width
    from metaprobe.encoders.loading import load_encoder

    dataset, stored = Dataset.load(examples)[0], {}
    for path in matrices:
        matrix, stamp = artefacts.load_matrix(path, "vectors")
        # The ambiguity analysis names each matrix after its pooling, as in "mean-3".
        pooling = Path(path).stem.rpartition("-")[0] or spec.sentence_pooling
        stored[pooling, stamp.info["layer"]] = matrix
    dtype = stamp.info.get("dtype", "float32")
    site = stamp.parameters.get("site", "residual")
    if spec.base and dtype != "float32" and (may_have_moved or site != "residual"):
        return f"merged or missed the adapter {spec.source} in {dtype}"
    own_pooling = dataset.unit == "sentence" and any(pooling == "auto" for pooling, _ in stored)
    spec = spec.model_copy(update={"precision": dtype})
    encoder = load_encoder(spec, "cpu", stamp.parameters.get("random_seed"), own_pooling)
    encoder.use_site(site)
    encoder.repeat_chats(stamp.info)
    sample = dataset.select(train=(rows := _sample(dataset)))
    found = {
        (pooling, layer): np.empty((len(rows), vector_width(encoder, sample, layer)), np.float32)
        for pooling, layer in stored
    }
    try:
        extract(encoder, sample, found)
    except InputError as error:
        return f"embedded texts that are now refused ({error})"
    if may_have_moved and encoder.batcher.batches is not Batches.PADDED:
        return f"batched texts, which moves the vectors of {spec.name}"
    if not all(are_same_vectors(found[key], stored[key][rows], dtype) for key in stored):
        return f"stored other vectors than {spec.name} gives"
    return None


def _sample(dataset: Dataset) -> np.ndarray:
    """Examples of every length, with a special token at an end, and with each last speaker."""
    texts = [passage.text for passage in dataset.passages]
    by_length = np.argsort(list(map(len, texts)), kind="stable")
    spread = by_length[np.linspace(0, len(texts) - 1, SAMPLE).astype(int)]
    marked = {
        (text[:4], text[-4:] if text.endswith((">", "]")) else ""): row
        for row, text in enumerate(texts)
        if text.startswith(("<", "[")) or text.endswith((">", "]"))
    }
    conversations = enumerate(dataset.columns.get("messages", ()))
    endings = {json.loads(text)[-1]["role"]: row for row, text in conversations if text}
    return np.unique([*spread, *endings.values(), *list(marked.values())[:SAMPLE]]).astype(int)
