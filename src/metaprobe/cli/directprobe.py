"""A drop-in replacement for `main.py` of the original DirectProbe.

It reads the same config and input files, and writes the same output files.
"""

import configparser
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path

import numpy as np

from metaprobe.data.readers.text import filled_lines, read_text
from metaprobe.data.readers.vectors import read_text_matrix
from metaprobe.foundation.artefacts import write_text
from metaprobe.foundation.errors import InputError, suggest
from metaprobe.geometry.cloud import Cloud
from metaprobe.geometry.clustering import find_clusters
from metaprobe.geometry.kernels import thread_count
from metaprobe.geometry.layout import Layout
from metaprobe.geometry.ties import nearest_label, tie_counts

MODES = ("probing", "prediction")

logger = logging.getLogger(__name__)


class Settings:
    """The INI file's keys. As in the original, their sections do not matter."""

    def __init__(self, path: Path) -> None:
        self.path = path
        parser = configparser.ConfigParser(interpolation=configparser.ExtendedInterpolation())
        try:
            parser.read_string(read_text(path), str(path))
            self.values = {key: text for part in parser.values() for key, text in part.items()}
        except configparser.Error as error:
            raise InputError(f"{path}: {error}") from None

    def __getitem__(self, key: str) -> str:
        if not self.values.get(key):
            raise InputError(f"{self.path} does not set `{key}`. Add it.")
        return self.values[key]


def run_original(path: Path) -> None:
    settings = Settings(path)
    if (mode := settings["mode"]) not in MODES:
        raise InputError(f"{path}: there is no mode {mode!r}. {suggest(mode, MODES)}")
    folder = Path(settings["output_path"])
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty. Move it away, or change `output_path`.")

    known = {label for _, label in filled_lines(Path(settings["label_set_path"]))}
    labels, vectors = _read_split(settings, "", known)
    has_test = any(settings.values.get(f"test_{key}_path") for key in ("entities", "embeddings"))
    gold, test = _read_split(settings, "test_", known) if has_test else ([], vectors[:0])
    if test.shape[1] != vectors.shape[1] or len(set(labels)) < 2:
        raise InputError(
            f"{path}: training needs two labels or more, and test vectors of its own width. It has "
            f"{len(set(labels))} label(s), and widths of {vectors.shape[1]} and {test.shape[1]}."
        )
    classes, codes = np.unique(labels, return_inverse=True)
    ids = (
        _read_clusters(Path(settings["probing_cluster_path"]), codes) if mode != "probing" else None
    )

    with _logging_to(folder / "log.txt"):
        logger.info("Loaded %d entities with %d labels", len(labels), len(known))
        if ids is None:
            layout = find_clusters(vectors, codes, threads=thread_count(-1))
            write_text(folder / "clusters.txt", "".join(f"{cluster}\n" for cluster in layout.ids))
            logger.info("Final number of clusters: %d", len(layout.members))
        else:
            layout = Layout(Cloud.from_vectors(vectors, codes), ids, threads=thread_count(-1))
        if len(rows := layout.cloud.conflicting_examples):
            logger.warning(
                "These entities share a vector with another label: %s", (rows + 1).tolist()
            )
        if has_test:
            _write_predictions(folder / "prediction.txt", layout, classes, gold, test)
        _write_distances(folder / "dis.txt", layout, classes)


def _read_split(settings: Settings, prefix: str, known: set[str]) -> tuple[list[str], np.ndarray]:
    entities = Path(settings[f"{prefix}entities_path"])
    embeddings = Path(settings[f"{prefix}embeddings_path"])
    labels = []
    for origin, line in filled_lines(entities):
        labels.append(line.rpartition("\t")[2].strip())
        if labels[-1] not in known:
            raise InputError(
                f"{origin}: expected an entity, a tab and a label from `label_set_path`, but "
                f"{labels[-1]!r} is not one. {suggest(labels[-1], sorted(known))}"
            )
    vectors = read_text_matrix(embeddings)
    if len(vectors) != len(labels):
        raise InputError(
            f"{entities} has {len(labels)} entities and {embeddings} has {len(vectors)} vectors. "
            "Give one vector for each entity."
        )
    return labels, vectors


def _read_clusters(path: Path, codes: np.ndarray) -> np.ndarray:
    path = path / "clusters.txt" if path.is_dir() else path
    lines = [line for _, line in filled_lines(path)]
    if len(lines) == len(codes) and all(line.isdecimal() for line in lines):
        ids = np.array(lines, dtype=int)
        if len(set(zip(ids, codes, strict=True))) == len(set(ids)) == ids.max() + 1:
            return ids
    raise InputError(
        f"{path} does not fit the {len(codes)} training entities: it needs a line for each, with "
        "clusters numbered from 0 that hold one label each. Run `mode = probing` on these files."
    )


def _write_predictions(
    path: Path, layout: Layout, classes: np.ndarray, gold: list[str], test: np.ndarray
) -> None:
    distances, labels = layout.hull_distances(test), classes[layout.codes]
    by_label = layout.by_label(distances[:, layout.hulls])
    guesses = nearest_label(layout.cloud, by_label, tie_counts(layout.cloud, test, by_label))
    lines = []
    for label, row, guess in zip(gold, distances, guesses, strict=True):
        # Where clusters are equally near, those of the predicted label come first.
        order = np.lexsort((layout.codes != guess, row))
        lines.append([label, *(f"{c}-{labels[c]},{row[c]:0.4f}" for c in order)])
    write_text(path, "".join("\t".join(line) + "\n" for line in lines))
    logger.info("Acc=%s", float((classes[guesses] == gold).mean()))


def _write_distances(path: Path, layout: Layout, classes: np.ndarray) -> None:
    labels, distances = classes[layout.codes], layout.distances
    pairs = [(i, j) for i, j in combinations(range(len(labels)), 2) if labels[i] != labels[j]]
    lines = (f"({i}-{labels[i]}, {j}-{labels[j]}): {distances[i, j]:0.4f}\n" for i, j in pairs)
    write_text(path, "".join(lines))
    for name, statistic in (("Min", np.min), ("Max", np.max), ("Average", np.mean)):
        value = float(statistic([distances[pair] for pair in pairs]))
        logger.info("%sConvexDistance=%s", name, value)


@contextmanager
def _logging_to(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    handlers = logging.FileHandler(path, encoding="utf-8"), logging.StreamHandler()
    formatter = logging.Formatter("%(asctime)s-%(filename)s-%(levelname)s: %(message)s")
    logger.setLevel(logging.INFO)
    for handler in handlers:
        handler.setFormatter(formatter)
        logger.addHandler(handler)
    try:
        yield
    finally:
        for handler in handlers:
            logger.removeHandler(handler)
            handler.close()
