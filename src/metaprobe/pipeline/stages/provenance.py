"""What the report says of the study itself: its subject, its costs and its versions."""

from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import pandas as pd

from metaprobe import __version__
from metaprobe.data.catalogue import description
from metaprobe.foundation.artefacts import load_record, read_stamp
from metaprobe.foundation.places import READY
from metaprobe.pipeline.study import Study
from metaprobe.report.page import About
from metaprobe.report.wording import counted, layer_list, listing, plural

MAX_NAMED = 10  # tasks in one clause of the sentence on what was studied
_UNITS = {"sentence": "text", "token": "word", "span_pair": "span pair"}
_PACKAGES = ("snakemake", "numpy", "numba", "scikit-learn", "torch", "transformers")


def about(study: Study, config: dict) -> About:
    costs, captions = stage_costs(Path(study.folder, "benchmarks")), study.analyses.captions
    tasks = {task: described(study, task) for task in study.tasks}
    rows = [s.all_layers for task in tasks for s in study.settings() if s.task == task]
    return About(config, subject(study), tasks, rows, captions, dict(versions(study)), costs)


def described(study: Study, task: str) -> str:
    """The user's or the catalogue's words for a task, and then its size."""
    spec, info = study.task(task), read_stamp(study.examples(task)).info
    words = (spec.description or ("" if spec.train else description(task))).strip()
    if words and words[-1] not in ".?!":
        words += "."
    if study.is_paired(task):
        return f"{words} It has {counted(info['size']['train'] // 2, 'pair')} of texts.".lstrip()
    unit = _UNITS.get(info["unit"], info["unit"])
    kind = counted(
        len(info["classes"]), "column" if study.target(task) == "continuous" else "label"
    )
    size = f"It has {kind}, and {counted(info['size']['train'], f'training {unit}')}."
    return f"{words} {size}".lstrip()


def subject(study: Study) -> str:
    """What was studied, in a sentence."""
    settings, clauses = study.settings(), []
    if embedded := [setting for setting in settings if setting.model != READY]:
        tasks = list(dict.fromkeys(setting.task for setting in embedded))
        models = list(dict.fromkeys(setting.place.all_layers for setting in embedded))
        layers = (layer_list(s.layer for s in embedded if s.place.all_layers == m) for m in models)
        named = [f"{m.model_title} ({listed})" for m, listed in zip(models, layers, strict=True)]
        verb = "lays" if len(models) == 1 else "lay"
        clauses.append(f"how {listing(named)} {verb} out {_tasks(tasks)}")
    if ready := list(dict.fromkeys(s.task for s in settings if s.model == READY)):
        clauses.append(f"how the supplied vectors lay out {_tasks(ready)}")
    clauses += filter(None, (plan.subject() for plan in study.analyses.values()))
    if len(clauses) > 1:
        clauses[-1] = f"and {clauses[-1]}"
    return f"This study asks {'; '.join(clauses)}."


def _tasks(names: list[str]) -> str:
    return f"the {plural('task', len(names))} {listing([f'“{n}”' for n in names], MAX_NAMED)}"


def stage_costs(benchmarks: Path) -> pd.DataFrame:
    """Time and memory by stage, from the benchmark files that Snakemake wrote."""
    jobs = [
        pd.read_csv(path, sep="\t", na_values="-").assign(stage=folder.name.removesuffix(".tsv"))
        for folder in benchmarks.glob("[!.]*")  # not what a file browser leaves, such as .DS_Store
        for path in (folder.rglob("[!.]*.tsv") if folder.is_dir() else [folder])
    ]
    columns = {"jobs": ("s", "size"), "seconds": ("s", "sum"), "peak_MB": ("max_rss", "max")}
    return pd.concat(jobs).groupby("stage").agg(**columns).reset_index() if jobs else pd.DataFrame()


def versions(study: Study) -> Iterator[tuple[str, str]]:
    """Those of the libraries, and the commit of each model from the hub."""
    yield "metaprobe", __version__
    for model in study.core.fetched_models:
        if Path(path := study.record(model)).exists():
            local = load_record(path, "model")[0]["local"]
            if "revision" in local:
                yield model, f"{study.model(model).source} at {local['revision']}"
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):  # a rule's conda environment has no Snakemake
            yield package, version(package)
