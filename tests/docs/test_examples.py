"""Every example in the manual runs, and gives the answer that its page states."""

import os
import re
import runpy
import subprocess
import sys
from difflib import SequenceMatcher
from pathlib import Path

import pandas as pd
import pytest
import yaml

from metaprobe import load_results
from metaprobe.cli import main
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.schema import parse
from tests.configs import Config
from tests.studies import ROOT, Folder, blocks

PAGES = sorted(path.name for path in (ROOT / "docs").glob("*.md"))
# What each page's sentences say of its examples. What they print is compared as well.
PYTHON_PAGES = {
    "audit.md": lambda n: {12, 25} <= set(n["suspects"].index),
    "distributions.md": lambda n: n["distance"] < 0.1,
    "interventions.md": lambda n: n["used"].table.query("verdict == 'yes'").layer.min() == 5,
    "monitors.md": lambda n: (n["scores"] > n["threshold"]).tolist() == [True, False],
    "origins.md": lambda n: n["probe"].origin_ == n["test"].origin,
    "patching.md": lambda n: n["patched"].findings[0].startswith("Yes, from token 3"),
    "probes.md": lambda n: (
        {own for name in ("probed", "numbers", "tagged") for own in n[name].verdicts.verdict}
        == {"yes"}
    ),
    "separability.md": lambda n: n["found"].findings[0].startswith("fine-tuned is better"),
    "splits.md": lambda n: n["probed"].verdicts.verdict.tolist() == ["yes", "inverted"],
}
GALLERY = {
    "represented": lambda n: n["probed"].verdicts.verdict.item() == "yes",
    "used": lambda n: n["used"].table.query("verdict == 'yes'").layer.min() in (3, 4),
    "traced": lambda n: n["patched"].findings[0].startswith("Yes, from token 3 (as in “France"),
    "fine_tuning": lambda n: (
        n["found"].differences.query("kind == 'models' and different").layer.tolist() == [5, 6]
    ),
    "carries_over": lambda n: n["probed"].verdicts.verdict.tolist() == ["yes", "inverted"],
    "mislabelled": lambda n: {12, 25} <= set(n["suspects"].index[:3]) & set(n["support"].row),
    "new_text": lambda n: n["explained"].predicted[:2].tolist() == ["account", "fault"],
}


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)


def assert_shown(printed, shown):
    """The same words and numbers, but for what another machine's rounding can change."""
    number = r"-?\d+(?:\.\d+)?"
    ours, theirs = (re.findall(rf"{number}|[A-Za-z_]+", text) for text in (printed, shown))
    words = ([re.sub(number, "0", part) for part in parts] for parts in (ours, theirs))
    matcher = SequenceMatcher(None, *words, autojunk=False)
    assert matcher.ratio() > 0.95, printed
    for start, other_start, size in matcher.get_matching_blocks():
        for found, stated in zip(
            ours[start:], theirs[other_start : other_start + size], strict=False
        ):
            if re.fullmatch(number, found):
                step = 10.0 ** -len(stated.partition(".")[2])
                assert float(found) == pytest.approx(float(stated), 0.07, max(step * 1.1, 0.03)), (
                    printed
                )


def run_python(page, capsys):
    """Run a page's Python, and check the output that it shows after each block."""
    text, names = (ROOT / "docs" / page).read_text(), {}
    for code, shown in re.findall(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", text, re.DOTALL):
        exec(code, names)
        assert_shown(capsys.readouterr().out, shown)
    return names


def shell(commands):
    done = subprocess.run(["bash", "-ec", commands], capture_output=True, text=True)
    assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
    return done.stdout + done.stderr


def test_no_example_lacks_a_test():
    with_code = {page for page in PAGES if blocks(f"docs/{page}", "(?:python|sh)")}
    assert with_code == {*PYTHON_PAGES, "tutorial.md", "predict.md"}
    assert {path.stem for path in (ROOT / "docs/gallery").glob("*.py")} == set(GALLERY)
    assert blocks("README.md", "python") == [(ROOT / "docs/gallery/represented.py").read_text()]


@pytest.mark.slow
@pytest.mark.parametrize("name", GALLERY)
def test_the_gallery(empty_folder, name):
    main(["init", "."])
    script = ROOT / f"docs/gallery/{name}.py"
    assert GALLERY[name](runpy.run_path(str(script)))
    assert Path(f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert len(script.read_text().splitlines()) <= 24


@pytest.mark.slow
@pytest.mark.parametrize("page", PYTHON_PAGES)
def test_the_python_examples(empty_folder, page, capsys):
    shell("metaprobe init .")
    assert PYTHON_PAGES[page](run_python(page, capsys))


@pytest.mark.slow
def test_the_tutorial(empty_folder, capsys):
    init, run, predict = blocks(page := "docs/tutorial.md", "sh")
    shell(init)
    Path("config.yaml").write_text(*blocks(page, "yaml"))
    printed = re.search(r"task +model.*report\.html", shell(run), re.DOTALL)[0]
    assert_shown(printed, blocks(page, "text")[0])
    shell(predict)
    names = run_python("tutorial.md", capsys)
    run_python("predict.md", capsys)
    written = pd.read_table("labelled.tsv")
    assert written.predicted[0] == names["found"].predicted[0] == "account"
    assert (
        written.unfamiliar.tolist() == [False, True] and names["verdicts"].verdict.item() == "yes"
    )


@pytest.mark.slow
def test_the_truth_study_states_its_result_on_negations(tmp_path, data):
    text = (ROOT / "config/truth.yaml").read_text()
    assert len(text.splitlines()) < 15
    config = yaml.safe_load(text) | {"tasks": {"truth": {"max_train": 200, "max_test": 60}}}
    config["settings"][0]["layers"] = 12
    config["controls"] = {"seeds": 1, "description_length": False, "random_model": False}
    study = Folder(tmp_path, config)
    study.environment["METAPROBE_DATA"] = os.fspath(data)
    study.run()
    row = load_results(study.results)["controls_verdicts"].set_index("test").loc["negated"]
    interval = f"{row.auroc:.2f} (95% interval {row.auroc_low:.2f} to {row.auroc_high:.2f})"
    assert row.seen and f"{interval} on negated" in (study.results / "report.html").read_text()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(f"docs/{page}", "yaml")])
def test_the_configs_in_the_docs_are_valid(page):
    for given in map(yaml.safe_load, blocks(f"docs/{page}", "yaml")):
        config = parse(Config, {"study": "docs", **given})
        models = {name: parse(ModelSpec, own) for name, own in config.models.items()}
        for section, parsed in (("tasks", config.tasks), ("models", models)):
            used = {name: own.model_fields_set for name, own in parsed.items()}
            assert used == {name: set(own) for name, own in given.get(section, {}).items()}
        assert config.tasks or models


@pytest.mark.slow
def test_the_published_clusters_and_margins(tmp_path, data):
    study = Folder(tmp_path, yaml.safe_load((ROOT / "config/directprobe.yaml").read_text()))
    study.environment["METAPROBE_DATA"] = os.fspath(data)
    study.run("geometry")
    found = load_results(study.results)["geometry"].set_index("task")
    assert found.clusters.to_dict() == {"ps-role": 46, "ps-func": 40}
    assert found.smallest_margin.to_dict() == pytest.approx(
        {"ps-role": 0.778, "ps-func": 0.333}, abs=5e-4
    )
