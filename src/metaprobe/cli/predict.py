"""`metaprobe predict`, with a finished study or a saved probe."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Callable
from functools import partial

import pandas as pd

from metaprobe.foundation.errors import InputError
from metaprobe.opening.setting import load_setting
from metaprobe.prediction import files
from metaprobe.prediction.saved_probe import SavedProbe
from metaprobe.report.formats import to_tsv

NEIGHBOURS = 3


def predict(options: Namespace) -> None:
    if options.output:
        files.require_writer(options.output)
        if options.output.resolve() == options.file.resolve():
            raise InputError(f"--output would replace {options.file}. Choose another name.")
    if wrong := [given for given in options.column if "=" not in given]:
        raise InputError(f"--column takes ROLE=NAME, as in text={wrong[0]}.")
    columns = dict(given.split("=", 1) for given in options.column)
    label, write_page, summary = (_of_probe if options.study.is_file() else _of_study)(options)
    if options.output and options.output.suffix.lower() == ".html":
        write_page(options.file, columns, options.output)
        print(f"Wrote each token's score to {options.output}.", file=sys.stderr)
        return
    with warnings.catch_warnings(record=True) as caught:
        table: pd.DataFrame = label(options.file, columns)
    for warning in caught:
        print(f"Warning: {warning.message}", file=sys.stderr)
    if options.output:
        files.write(table, options.output)
    else:
        sys.stdout.write(to_tsv(table))
    print(summary(table), file=sys.stderr)


def _of_study(options: Namespace) -> tuple[Callable, ...]:
    """The functions that label a file, that write its page, and that sum the labels up."""
    remedy = "Give a setting's linear_probe.safetensors, from settings/, in place of the study"
    _refuse(options, ["fpr", "label"], f"a saved probe. {remedy}")
    names = options.task, options.model, options.layer
    setting = load_setting(options.study, *names, site=options.site, source=options.source)
    neighbours = NEIGHBOURS if options.neighbours is None else options.neighbours
    label = partial(files.predict_file, setting, method=options.method, neighbours=neighbours)
    return label, partial(files.write_page, setting), partial(files.summary, setting)


def _of_probe(options: Namespace) -> tuple[Callable, ...]:
    of_study = ["task", "model", "site", "layer", "method", "neighbours"]
    _refuse(options, of_study, "a study. A saved probe knows its own vectors, so leave it out")
    probe, fpr = SavedProbe(options.study, options.source, options.label), options.fpr
    return partial(probe.predict, fpr=fpr), probe.write_page, partial(probe.summary, fpr=fpr)


def _refuse(options: Namespace, names: list[str], reason: str) -> None:
    if given := [name for name in names if getattr(options, name) is not None]:
        raise InputError(f"--{given[0]} is for {reason}.")
