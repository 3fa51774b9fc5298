"""The package as users install it, and the examples in the docs."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from contextlib import chdir

import pandas as pd
import pytest
import yaml

from metaprobe import InputError, __version__, load_results
from metaprobe.cli import main, snakemake_arguments
from metaprobe.encoders.spec import ModelSpec
from metaprobe.foundation.schema import parse
from metaprobe.pipeline.config import Config
from tests.studies import ROOT, Folder


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_init_never_overwrites(tmp_path):
    main(["init", str(tmp_path)])
    with pytest.raises(SystemExit, match="exists already"):
        main(["init", str(tmp_path)])


def test_bad_yaml_is_named_by_its_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text("tasks:\n  t:\n    train: a.csv\n   unit: span\n")
    with pytest.raises(InputError, match=r'config\.yaml", line 4'):
        snakemake_arguments([])


def test_the_conda_environment_lists_the_librarys_dependencies():
    def names(requirements):
        return {re.split("[<>=]", requirement)[0] for requirement in requirements}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    conda = yaml.safe_load((ROOT / "envs/metaprobe.yaml").read_text())["dependencies"][-1]["pip"]
    assert names(conda) == {name for name in names(project) if "snakemake" not in name}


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
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_a_study(tmp_path, tiny_model, source):
    def call(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
        return done.stdout

    copy = tmp_path / "copy"
    shutil.copytree(
        ROOT, copy, ignore=shutil.ignore_patterns(".[a-fh-z]*", ".git", "results", "__pycache__")
    )
    if source == "wheel":
        call(sys.executable, "-m", "build", "--outdir", "dist", "copy")
        requirement = str(*(tmp_path / "dist").glob("*.whl"))
    else:
        call("git", "init", cwd=copy)
        call("git", "add", ".", cwd=copy)
        call(
            "git",
            "-c",
            "user.name=t",
            "-c",
            "user.email=t@example.org",
            "commit",
            "-m",
            "t",
            cwd=copy,
        )
        requirement = f"git+{copy.as_uri()}"
    venv.create(tmp_path / "env")
    python = str(tmp_path / "env/bin/python")
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", requirement)
    shutil.rmtree(copy)
    # Borrow this environment's dependencies. A plain path leaves out its editable metaprobe.
    (site,) = (tmp_path / "env").glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    command = str(tmp_path / "env/bin/metaprobe")
    assert call(command, "--version") == f"metaprobe {__version__}\n"
    call(command, "init", "study")
    config = tmp_path / "study/config.yaml"
    text = config.read_text().replace("distilbert/distilbert-base-uncased", f'"{tiny_model}"')
    config.write_text(text.replace("layers: 1-6", "layers: 2"))
    assert (tmp_path / "study/profiles/slurm/config.yaml").exists()
    call(command, "run", *(["geometry"] if source == "git" else []), cwd=tmp_path / "study")
    assert load_results(tmp_path / "study/results/my-study")["geometry"].labels.item() == 4
    assert (tmp_path / "study/results/my-study/report.html").exists() == (source == "wheel")
    if source == "wheel":  # from another folder, on the file that has the study's test examples
        results, texts = tmp_path / "study/results/my-study", tmp_path / "study/data/requests.tsv"
        call(command, "predict", str(results), str(texts), "--output", "labelled.parquet")
        expected = load_results(results)["explanations/requests/my-model/2"].set_index("text")
        found = pd.read_parquet(tmp_path / "labelled.parquet").set_index("text").loc[expected.index]
        same = ["predicted", *expected.filter(regex="^p:")]
        pd.testing.assert_frame_equal(found[same], expected[same], atol=1e-3)
        with chdir(tmp_path / "study"):
            exec(*blocks("docs/predict.md", "python"), {})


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
    for block in blocks(f"docs/{page}.md", "yaml"):
        config = parse(Config, {"study": "docs", **yaml.safe_load(block)})
        assert config.tasks or [parse(ModelSpec, model) for model in config.models.values()]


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
