"""Interventions and sites in a study, on the model whose workings are known."""

import numpy as np
import pandas as pd
import pytest

from metaprobe import embed, intervene, load_results, probe_layers, separability
from tests.analyses.interventions import known_model as known
from tests.studies import Folder

pytestmark = pytest.mark.slow

CONFIG = {
    "study": "edits",
    "tasks": {"letters": {"train": "letters.csv", "answers": known.ANSWERS, "test_fraction": 0.35}},
    "models": {"small": {"source": "model", "sentence_pooling": "last"}},
    "settings": [
        {
            "tasks": ["letters"],
            "models": ["small"],
            "layers": [0, 1],
            "sites": ["residual", "heads"],
            "analyses": ["interventions", "controls", "separability"],
        }
    ],
    "controls": {"seeds": 1, "random_model": False, "description_length": False},
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("edits"), CONFIG)
    known.save(folder.path / "model")
    pd.DataFrame({"text": known.TEXTS, "label": known.USED}).to_csv(folder.path / "letters.csv")
    folder.run()
    return folder


def test_a_study_gives_the_notebooks_verdicts_and_names_each_head(study):
    results = load_results(study.results)
    found = intervene(
        known.TEXTS,
        known.USED,
        str(study.path / "model"),
        known.ANSWERS,
        layer=[0, 1],
        test_fraction=0.35,
    )
    residual = results["interventions"].query("site == 'residual'")
    assert residual.verdict.tolist() == found.table.verdict.tolist() == ["yes"] * 5
    assert residual["shift"].tolist() == pytest.approx(found.table["shift"].tolist(), rel=0.05)
    for name in ("interventions", "controls", "separability"):
        heads = results[name].query("site == 'heads'")[["layer", "head"]].drop_duplicates()
        assert sorted(heads.to_numpy().tolist()) == [[0, 0], [0, 1], [1, 0], [1, 1]]
    chosen = results["interventions"].query("best_site").layer.item()
    assert (
        f"yes, at layer {chosen:.0f} of the residual stream, on the last token ("
        in results._repr_html_().replace("</b>", "")
    )
    figures = {path.stem for path in (study.results / "figures").iterdir()}
    assert {"interventions-letters-small", "controls-letters-small+heads"} <= figures


def test_each_site_is_credited_with_its_own_edits(study):
    results = load_results(study.results)
    residual, heads = results._rows
    assert (residual.site, residual.used.word) == ("residual", "yes")
    assert (heads.model, heads.site) == ("small", "heads") and "layer" not in str(heads.used)
    edits = results["interventions"].query("site == 'heads'")
    assert (heads.used.word == "yes") == (edits.verdict == "yes").any()
    shifts = pd.read_parquet(study.results / "settings/letters/small+heads/1/shifts.parquet")
    places = shifts[["site", "layer", "head"]].drop_duplicates().to_numpy().tolist()
    assert places == [["heads", 1, 0], ["heads", 1, 1]]


def test_it_resumes_by_site_and_only_its_jobs_follow_the_answers(study, tmp_path):
    study = study.copy_to(tmp_path)
    (study.results / "settings/letters/small+heads/1/shifts.parquet").unlink()
    for path in [*study.results.glob("tables/*"), *study.results.glob("report.*")]:
        path.unlink()  # as if the run had stopped before them
    assert study.run("--dry-run").count("rule edit_site:") == 1
    study.config["tasks"]["letters"] |= {"answers": {0: "!", 1: "."}, "description": "Which?"}
    assert {job for job in study.planned() if " " in job} == {
        "edit_site letters",
        "erase_layers letters",
    }


def test_a_notebook_maps_the_heads(study):
    X = embed(known.TEXTS, str(study.path / "model"), site="heads", layer="all", pooling="last")
    assert X.shape == (2, len(known.TEXTS), 2, 16)
    probed = probe_layers(X, known.USED, probes="linear", test_fraction=0.35)
    for result in (probed, separability(X, known.USED)):
        assert set(result.table["head"]) == {0, 1} and "head" in repr(result).splitlines()[1]
        assert result.plot().axes[0].get_xlabel() == "head"
    assert probed.probe(layer=1, head=0).score(X[1, :, 0], known.USED) > 0.9


def test_the_layers_keep_the_numbers_that_embed_gave_them(study):
    X, y = embed(known.TEXTS, str(study.path / "model"), layer=[1, 2]), known.USED
    untrained = embed(known.TEXTS, str(study.path / "model"), layer=[1, 2], untrained=True)
    copied = {"copied": {"X": X.copy(), "y": y, "untrained": untrained}}
    probed = probe_layers(X, y, tests=copied, untrained=np.asarray(untrained), probes="linear")
    assert set(probed.table.layer) == set(separability(X, y).table.layer) == {1, 2}
    assert probed.probe(layer=1).origin_["layer"] == 1
    plain = probe_layers(np.asarray(X), y, tests={"own": (X, y)}, probes="linear")
    assert set(plain.table.layer) == {0, 1} and "counted from 0" in plain.notes[-1]
