"""Which stored results of earlier releases are wrong, and must be made again.

Raising a stage's version would redo all of its results. These checks spare
the hours of embeddings and ensembles that were right. Each returns a reason to rerun, or None.
"""

import logging
from pathlib import Path

import numpy as np

from metaprobe.artefacts import Stamp, load_matrix, load_record, stored_stamp
from metaprobe.data.dataset import Dataset
from metaprobe.data.placeholders import placeholders_among
from metaprobe.data.review import label_notes
from metaprobe.data.tasks import read_examples, vectors_of
from metaprobe.digests import remembered
from metaprobe.encoders.fetching import how_to_fetch
from metaprobe.encoders.files import sentence_modules
from metaprobe.encoders.spec import SHAPES, ModelSpec
from metaprobe.errors import CONSTANT_LAYER, InputError, Note
from metaprobe.freshness.steps import Step
from metaprobe.pipeline.settings import RANDOM
from metaprobe.pipeline.study import Study

FIRST_VERSION = "0.1.0"

logger = logging.getLogger(__name__)


def of(study: Study, step: Step, stamp: Stamp) -> str | None:
    """The reason to make a step's result again, whichever of these checks applies to it."""
    path, parts = f"{study.folder}/{step.outputs[0]}", step.outputs[0].split("/")
    match step.rule:
        case "read_task":
            return of_examples(study, stamp, path, task=parts[1])
        case "ready_vectors":
            return of_ready_vectors(study, stamp, path, task=parts[1], layer=int(parts[3]))
        case "embed":
            return of_vectors(study, stamp, model=parts[2], task=parts[1])
        case "embed_domains":
            return of_vectors(study, stamp, model=parts[2], task=None)
        case "fit_baselines" | "test_low_data":
            return of_predictions(path)
    return None


def of_ready_vectors(study: Study, stamp: Stamp, path: str, task: str, layer: int) -> str | None:
    """Up to 0.2.0, a stamp did not have the checksum of the file that the vectors were read from.

    The examples' stamp has it. So if those were read again later, the vectors are compared.
    """
    examples = Path(study.examples(task))
    if not study.task(task).train or not (read := stored_stamp(examples)):
        return None
    if examples.stat().st_mtime <= Path(path).stat().st_mtime:
        return None
    key = [stamp.digest, read.info["sha256"], read.parameters, layer]
    is_right = remembered(study.folder, key, _has_the_same_vectors, study, path, task, layer)
    return None if is_right else f"the vectors in {study.task(task).train} have changed"


def of_examples(study: Study, stamp: Stamp, path: str, task: str) -> str | None:
    """Version 0.1.0 trimmed JSON text, put spaces in CoNLL-U text and read headers as vectors.

    Up to 0.2.0, a column named "split" was not followed, and placeholders were classes.
    """
    spec, kinds = study.task(task), [kind for kind, _ in stamp.info["notes"]]
    if "unused column" in kinds and spec.columns.split is None:
        return f"metaprobe {stamp.version} did not follow the splits in {spec.train}"
    if spec.train and spec.ignore_labels is None and placeholders_among(stamp.info["classes"]):
        return f"metaprobe {stamp.version} took a placeholder in {spec.train} for a class"
    if stamp.version != FIRST_VERSION or not spec.train:
        return None
    if spec.file_format == "vectors" and not spec.train_labels:  # arrays, and maybe gigabytes
        is_right = "nan" not in stamp.info["classes"]
    else:
        key = [stamp.digest, stamp.info["sha256"], spec.model_dump(), study.config.seed]
        is_right = remembered(study.folder, key, _reads_the_same, study, path, task)
    return None if is_right else f"metaprobe {FIRST_VERSION} misread {spec.train}"


def of_vectors(study: Study, stamp: Stamp, model: str, task: str | None) -> str | None:
    """That version left unmatched weights random, and ignored a sentence model's own pooling."""
    spec = study.model(model)
    if stamp.version != FIRST_VERSION or not spec.source or spec.source in SHAPES:
        return None
    if not stored_stamp(record_path := study.record(model)):
        return None
    record = load_record(record_path, "model")[0]
    local = spec.model_copy(update=record["local"])
    folder = Path(str(local.source))
    is_whole_text = task is not None and study.unit(task) == "sentence"
    if is_whole_text and spec.sentence_pooling == "auto" and sentence_modules(folder):
        return f"metaprobe {FIRST_VERSION} ignored the pooling of {spec.source}"
    if model.endswith(RANDOM):
        return None
    try:
        is_right = remembered(study.folder, record, _loads_as_named, local)
    except Exception as error:  # each format of weights has exceptions of its own
        logger.warning(
            "The stored vectors of %s could not be checked against its weights (%s). %s",
            spec.source,
            error,
            how_to_fetch(spec, record["local"].get("revision")),
        )
        return None
    return None if is_right else f"metaprobe {FIRST_VERSION} left weights of {spec.source} out"


def of_predictions(output: str) -> str | None:
    """That version gave a vector with several labels the first of them, and not the commonest."""
    stamp = stored_stamp(output)
    clusters = stored_stamp(Path(output).with_name("clusters.safetensors"))
    if not stamp or stamp.version != FIRST_VERSION or not clusters:
        return None
    if not clusters.info["summary"]["conflicting_examples"]:
        return None
    return f"metaprobe {FIRST_VERSION} broke ties between labels by their order"


def current_notes(stamp: Stamp) -> list[Note]:
    """A result's notes, with those of version 0.1.0 brought up to date."""
    if stamp.version == FIRST_VERSION and stamp.kind == "clusters":
        summary = stamp.info["summary"]
        # Vectors that do not vary at all are given a radius of exactly 1.
        if summary["conflicting_examples"] == summary["examples"] and summary["radius"] == 1:
            return [CONSTANT_LAYER]
    notes = [Note(*note) for note in stamp.info["notes"]]
    is_unreviewed = stamp.version == FIRST_VERSION and stamp.kind == "examples"
    return notes + (label_notes(stamp.info["classes"]) if is_unreviewed else [])


def _reads_the_same(study: Study, path: str, task: str) -> bool:
    """Whether each stored example is read as it was. Which of them were held out may differ."""
    stored, stamp = Dataset.load(path)
    spec = study.task(task)
    try:
        whole = read_examples(task, spec, Path(), study.config.seed, None)
    except InputError:
        return False
    is_complete = len(stored) == len(whole) or bool(spec.max_train or spec.max_test)
    has_width = whole.size["width"] == stamp.info["size"]["width"]
    return is_complete and has_width and set(stored.contents) <= set(whole.contents)


def _has_the_same_vectors(study: Study, path: str, task: str, layer: int) -> bool:
    try:
        whole = read_examples(task, study.task(task), Path(), study.config.seed, None)
        vectors = vectors_of(Dataset.load(study.examples(task))[0], whole, task)
    except InputError:
        return False
    found = vectors.copy(layer, np.empty(vectors.shape, np.float32))
    return np.array_equal(found, load_matrix(path, "vectors")[0])


def _loads_as_named(spec: ModelSpec) -> bool:
    from metaprobe.encoders.checkpoint import loads_as_named

    logger.warning("Checking, once, that the stored vectors of %s are right.", spec.source)
    return loads_as_named(spec)
