"""The package as users install it."""

import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv

import pandas as pd
import pytest
import yaml

from metaprobe import LinearProbe, __version__, embed, load_results
from tests.studies import ROOT


def test_the_conda_environment_lists_the_librarys_dependencies():
    def names(requirements):
        return {re.split("[<>=]", requirement)[0] for requirement in requirements}

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    conda = yaml.safe_load((ROOT / "envs/metaprobe.yaml").read_text())["dependencies"][-1]["pip"]
    assert names(conda) == {name for name in names(project) if "snakemake" not in name}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_a_study(tmp_path, tiny_model, source):
    def call(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, (done.stdout + done.stderr)[-4000:]
        return done.stdout

    copy = tmp_path / "copy"
    shutil.copytree(
        ROOT,
        copy,
        ignore=shutil.ignore_patterns(".[a-fh-z]*", ".git", "results", "site", "__pycache__"),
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
        _check_saved_probes(results, tiny_model, lambda code: call(python, "-c", code), tmp_path)


def _check_saved_probes(results, model, run, folder):
    """A study's probe and a notebook's give the same scores in the installed package."""
    shutil.copy(
        results / "settings/requests/my-model/2/linear_probe.safetensors", folder / "study.probe"
    )
    texts = [f"{word} {number}" for number in range(20) for word in ("cat", "horse")]
    LinearProbe().fit(embed(texts, model, layer=1, pooling="mean"), [0, 1] * 20).save(
        folder / "own.probe"
    )
    probes = [LinearProbe.load(folder / name) for name in ("study.probe", "own.probe")]
    expected = [probe.predict_proba(probe.embed(["a cat"]))[0].tolist() for probe in probes]
    shutil.rmtree(results)
    printed = run(
        "from metaprobe import LinearProbe\n"
        "for probe in map(LinearProbe.load, ['study.probe', 'own.probe']):\n"
        "    print(*probe.predict_proba(probe.embed(['a cat']))[0])"
    )
    assert list(map(float, printed.split())) == pytest.approx(
        [*expected[0], *expected[1]], abs=1e-4
    )


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import metaprobe.cli", ["numpy", "torch", "snakemake"]),
        (
            "import metaprobe.pipeline.study, metaprobe.pipeline.workers",
            ["torch", "transformers", "numba", "pandas", "sklearn"],
        ),
        ("from metaprobe import DirectProbe, MetaProbe", ["torch", "transformers", "snakemake"]),
    ],
)
def test_imports_stay_light(code, absent):
    listed = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not set(absent) & set(listed.split())
