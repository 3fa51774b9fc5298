"""A new analysis or input format takes its own files and a few lines, in a copy of the project."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from metaprobe import load_results
from tests.studies import ROOT, Folder

TOY = ROOT / "tests/toy"


@pytest.fixture
def project(tmp_path):
    copy = tmp_path / "project"
    for name in ("src", "rules", "workflow", "envs", "profiles"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "Snakefile", copy)
    return copy


def add_line(path, after, line):
    assert path.read_text().count(after) == 1
    path.write_text(path.read_text().replace(after, f"{after}\n{line}"))


def study_in(project, config):
    study = Folder(project.parent, {"study": "s", **config})
    study.environment["PYTHONPATH"] = str(project / "src")
    return study


@pytest.mark.slow
def test_a_new_analysis_reaches_the_config_the_tables_and_the_report(project):
    shutil.copytree(TOY / "spread", project / "src/metaprobe/analyses/spread")
    shutil.copy(TOY / "spread.smk", project / "rules")
    add_line(project / "Snakefile", 'include: "rules/audit.smk"', 'include: "rules/spread.smk"')
    registry = project / "src/metaprobe/analyses/registry.py"
    add_line(registry, "transfer, weights", "from metaprobe.analyses import spread")
    add_line(registry, "controls.Plan,", "spread.Plan,")

    settings = [{"tasks": "digits", "analyses": "spread"}]
    study = study_in(project, {"settings": settings, "spread": {"order": 1}})
    study.run("spread", "report")
    expected = np.abs(load_digits().data).sum(axis=1).mean()
    assert load_results(study.results)["lengths"].length.item() == pytest.approx(expected)
    page = (study.results / "report.html").read_text()
    assert f"measured.</strong> The longest vectors average {expected:.1f}." in page
    assert '<a href="#spread">Spread</a>' in page and f">{expected:.1f}</td>" in page
    assert 'id="figure-lengths"' in page
    assert "digits/vectors/0" in (study.results / "figures/lengths.svg").read_text()
    study.config["spread"]["order"] = 2
    assert {job for job in study.planned() if " " in job} == {"measure_lengths digits"}

    plan = project / "src/metaprobe/analyses/spread/__init__.py"
    plan.write_text(plan.read_text().replace("    @stage(version=1)\n", ""))
    assert "unknown stage 'measure_lengths'" in study.run("--dry-run", fails=True)


def test_a_new_format_is_chosen_by_its_suffix(project):
    data = project / "src/metaprobe/data"
    add_line(data / "formats.py", "**TABLES,", '"bars": Format((".bars",)),')
    shutil.copy(TOY / "bars.py", data / "readers")
    add_line(data / "readers/files.py", "import TABLES", "from .bars import read_bars")
    add_line(data / "readers/files.py", "read_conllu,", '"bars": read_bars,')

    (project.parent / "a.bars").write_text("yes|a cat\nno|a dog, or a | sign\n")
    tasks = {"mine": {"train": "a.bars", "test_fraction": 0}}
    settings = [{"tasks": "mine", "models": "bert", "analyses": "geometry"}]
    (study := study_in(project, {"tasks": tasks, "settings": settings})).run("examples")
    examples = pd.read_parquet(study.results / "tasks/mine/examples.parquet")
    assert examples[["label", "text"]].values.tolist() == [
        ["yes", "a cat"],
        ["no", "a dog, or a | sign"],
    ]


@pytest.mark.slow
def test_a_third_kind_of_probe_takes_one_file(project):
    shutil.copy(TOY / "centroid.py", project / "src/metaprobe/learners/probes")
    controls = {"probes": ["centroid", "linear", "mlp"], "seeds": 1, "description_length": False}
    config = {"tasks": {"digits": {"max_train": 200, "max_test": 100}}, "controls": controls}
    study = study_in(project, config | {"settings": [{"tasks": "digits", "analyses": "controls"}]})
    study.run()
    table = load_results(study.results)["controls"].set_index("method")
    assert table.role["centroid"] == "probe" and 75 < table.accuracy["centroid"] < 100
    assert "nearest-mean probe" in (study.results / "report.html").read_text()
    study.config["controls"]["probes"] = "centroid"
    study.run()
    results = load_results(study.results)
    assert results["controls_verdicts"].method.tolist() == ["centroid"]
    assert "logistic" not in set(results["directions/digits/vectors/0"].kind)
