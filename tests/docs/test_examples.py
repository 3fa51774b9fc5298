"""The examples, configs and links in the docs."""

import os
import re

import pytest
import yaml

from metaprobe import load_results
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.schema import parse
from tests.configs import Config
from tests.studies import ROOT, Folder, blocks


def test_links_in_the_docs_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("*/README.md"), *ROOT.glob("docs/**/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / (file or page.name)
            assert target.exists(), f"{page}: {file}"
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert anchor in anchors, f"{page}: {file}#{anchor}"


@pytest.mark.slow
def test_the_tutorial(tmp_path, monkeypatch):
    (table,), (config,) = blocks("docs/tutorial.md", "csv"), blocks("docs/tutorial.md", "yaml")
    (tmp_path / "questions.csv").write_text(table)
    study = Folder(tmp_path, yaml.safe_load(config))
    study.run()
    assert (study.results / "report.html").exists()
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/tutorial.md", "python")), {})


@pytest.mark.slow
def test_the_readmes_example_gives_the_answer_that_it_states(capsys):
    (example,) = blocks("README.md", "python")
    assert len(example.splitlines()) <= 10
    exec(example, {})
    answer = " ".join(capsys.readouterr().out.split())
    assert re.search(r"^Yes\. .* layer 4\) has an AUROC of 1\.00 .* No control is clearly", answer)


@pytest.mark.slow
@pytest.mark.parametrize("page", ["docs/python.md", "docs/audit.md"])
def test_the_python_examples(tmp_path, monkeypatch, page):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert len(names["probe"].classes_) == 10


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


@pytest.mark.parametrize("page", ["own-data", "splits", "models"])
def test_the_configs_in_the_docs_are_valid(page):
    examples = list(map(yaml.safe_load, blocks(f"docs/{page}.md", "yaml")))
    assert examples
    for given in examples:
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
