"""Labelling a file with a saved `LinearProbe`, for `metaprobe predict`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from metaprobe.data.dataset import Dataset
from metaprobe.data.prompts import TEXT, TEXT_PAIR, text_column
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.artefacts import write_text
from metaprobe.foundation.errors import InputError, require, require_file
from metaprobe.foundation.schema import parse
from metaprobe.learners.linear_probe import LinearProbe
from metaprobe.prediction.files import read_examples


class SavedProbe:
    """`source` is where its model is now, if that has moved. `label` is the one to score."""

    def __init__(self, path: Path, source: str | None, label: str | None) -> None:
        self.probe, self.options = LinearProbe.load(path), {"model": source} if source else {}
        self.labels = {str(known): known for known in self.probe.classes_.tolist()}
        if label is not None:
            require("--label", "label", label, self.labels)
        self.label = None if label is None else self.labels[label]

    def predict(self, path: Path, columns: Mapping[str, str], fpr: float | None) -> pd.DataFrame:
        """With `fpr`, an example is `flagged` if its `score` is above that rate's threshold."""
        probe, dataset = self.probe, self._read(path, columns)
        threshold = None if fpr is None else probe.threshold(fpr, self.label)
        vectors = self._embed(dataset)
        table = pd.DataFrame({TEXT: dataset.quoted})
        if dataset.ids is not None:
            table.insert(0, "id", dataset.ids)
        predicted: Any = probe.predict(vectors)
        if probe.target == "continuous":
            names = [f"predicted:{name}" for name in self.labels]
            table[names] = predicted.reshape(len(table), -1)
            return table.assign(origin=dataset.origins)
        if probe.target == "multilabel":
            predicted = [json.dumps(probe.classes_[row > 0].tolist()) for row in predicted]
        table["predicted"] = predicted
        table[[f"p:{name}" for name in self.labels]] = probe.predict_proba(vectors)
        if (scores := probe.decision_function(vectors, self.label)).ndim == 1:
            table["score"] = scores
        if threshold is not None:
            table["flagged"] = scores > threshold
        return table.assign(origin=dataset.origins)

    def summary(self, table: pd.DataFrame, fpr: float | None) -> str:
        text = f"Labelled {len(table)} example(s)."
        if fpr is None:
            return text
        threshold = self.probe.threshold(fpr, self.label)
        label = self.probe.classes_.tolist()[-1] if self.label is None else self.label
        return (
            f"{text} {table.flagged.sum()} are flagged as {label!r}, by log odds above "
            f"{threshold:.3g}, whatever is `predicted`. Of negatives like training's, that flags "
            f"between {threshold.fpr_low:.1%} and {threshold.fpr_high:.1%}."
        )

    def write_page(self, path: Path, columns: Mapping[str, str], page: Path) -> None:
        tokens = self._embed(self._read(path, columns), pooling="none")
        write_text(page, self.probe.highlight(tokens, self.label).to_html())

    def _read(self, path: Path, columns: Mapping[str, str]) -> Dataset:
        require_file("FILE", str(path))
        origin = self.probe.origin_
        unit = ("sentence", "span", "span_pair")[origin.get("spans", 0)]
        pair = {TEXT_PAIR: TEXT_PAIR} if origin.get("pairs") else {}
        given = {"train": "examples.tsv", "unit": unit, "template": origin.get("template")}
        return read_examples(parse(TaskSpec, given | {"columns": pair}), path, columns, unit)

    def _embed(self, dataset: Dataset, **options: Any) -> Any:
        if dataset.texts is None:
            raise InputError("A saved probe labels texts. In Python, its `predict` takes vectors.")
        rows = zip(
            dataset.texts, dataset.columns.get("messages", [None] * len(dataset)), strict=True
        )
        texts = [json.loads(messages) if messages else text for text, messages in rows]
        table = pd.DataFrame(dataset.others, range(len(dataset))).to_dict("list")
        table[text_column(self.probe.origin_.get("template"))] = texts
        if dataset.unit != "sentence" and not options:
            options["spans"] = dataset.target_spans
        return self.probe.embed(table, **self.options, **options)
