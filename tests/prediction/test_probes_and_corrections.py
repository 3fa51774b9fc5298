"""A study of numbers, of several labels and of other sites; and one that is corrected."""

import numpy as np
import pandas as pd
import pytest

from metaprobe import LinearProbe, embed, load_results, load_setting, probe_layers
from metaprobe.cli import main
from tests.studies import Folder

pytestmark = pytest.mark.slow

PETS = ("cat", "dog")
FRAME = pd.DataFrame(
    [(f"t{n}", f"{PETS[n % 2]} {n} {'z' * (n % 7)}", PETS[n % 2], n % 7, n / 3) for n in range(80)],
    columns=["ticket", "text", "label", "zeds", "third"],
).assign(tags=lambda frame: frame.label + np.where(frame.zeds > 3, ",long", ""))


def study_in(path, model, tasks, settings, **sections):
    config = {
        "study": "s",
        "tasks": tasks,
        "models": {"m": {"source": str(model), "sentence_pooling": "mean"}},
    }
    return Folder(
        path, config | {"settings": [{"models": "m", **own} for own in settings]} | sections
    )


def test_other_targets_and_sites_give_a_notebooks_numbers(tmp_path, tiny_model):
    FRAME[:60].to_csv(tmp_path / "a.csv")
    FRAME[60:].to_csv(tmp_path / "b.csv")
    files = {"train": "a.csv", "test": "b.csv"}
    tasks = {
        "numbers": files | {"target": "continuous", "columns": {"label": ["zeds", "third"]}},
        "tags": files | {"target": "multilabel", "columns": {"label": "tags", "id": "ticket"}},
        "pets": files,
    }
    settings = [
        {"tasks": ["numbers", "tags"], "layers": [1, 2], "analyses": "controls"},
        {
            "tasks": "pets",
            "layers": "all",
            "sites": ["mlp", "heads"],
            "analyses": ["controls", "separability"],
        },
    ]
    controls = {"seeds": 1, "description_length": False, "random_model": False}
    study = study_in(tmp_path, tiny_model, tasks, settings, controls=controls)
    study.config["settings"][0]["analyses"] = "geometry"
    assert "`geometry` needs classes" in study.run("--dry-run", fails=True)
    study.config["settings"][0]["analyses"] = "controls"
    study.run()
    table = load_results(study.results)["controls"].query("role == 'probe'")

    def notebook(y, site="residual", layers=(1, 2), **options):
        X = embed(FRAME.text, tiny_model, site=site, layer=layers, pooling="mean")
        test = {"X": X[:, 60:], "y": y[60:], "texts": FRAME.text[60:]}
        probed = probe_layers(
            X[:, :60], y[:60], texts=FRAME.text[:60], tests={"test": test}, layers=layers, **options
        )
        return probed, probed.table.query("role == 'probe'"), X

    probed, rows, X = notebook(FRAME[["zeds", "third"]], target="continuous")
    np.testing.assert_allclose(table.query("task == 'numbers'").r2, rows.r2, atol=1e-3)
    stored = LinearProbe.load(study.results / "settings/numbers/m/2/linear_probe.safetensors")
    np.testing.assert_allclose(
        stored.predict(stored.embed(FRAME.text)), probed.probe(2).predict(X[1]), atol=0.01
    )
    np.testing.assert_allclose(
        table.query("task == 'tags'").auroc,
        notebook(FRAME.tags, target="multilabel")[1].auroc,
        atol=0.02,
    )
    heads, (_, rows, _) = table.query("site == 'heads'"), notebook(FRAME.label, "heads", (0, 1))
    assert (
        heads[["layer", "head"]].values.tolist()
        == rows[["layer", "head"]].values.tolist()
        == [[0, 0], [0, 1], [1, 0], [1, 1]]
    )
    np.testing.assert_allclose(heads.auroc, rows.auroc, atol=0.02)
    assert {"predictions-numbers-m.svg", "separability-heads-pets.svg"} <= {
        path.name for path in (study.results / "figures").iterdir()
    }

    assert "predicted:zeds" in load_setting(study.results, "numbers", layer=2).predict(["cat 3"])
    assert (
        load_setting(study.results, "pets", "m+mlp", 1).predict(["cat 3 z"]).predicted.item()
        in PETS
    )
    command = [
        "predict",
        str(study.results),
        str(tmp_path / "b.csv"),
        "--task",
        "tags",
        "--layer",
        "2",
        "-o",
    ]
    for name in ("out.parquet", "out.html"):
        main([*command, str(tmp_path / name)])
    assert pd.read_parquet(tmp_path / "out.parquet").id.tolist() == FRAME.ticket[60:].tolist()
    assert (tmp_path / "out.html").read_text().count("[CLS]</span>") == 20


def test_a_corrected_study_embeds_nothing_and_equals_one_of_the_corrected_file(
    tmp_path, tiny_model
):
    flipped = FRAME.assign(label=FRAME.label.mask(FRAME.index.isin([4, 10, 22, 30]), "dog"))
    tasks = {"t": {"train": "a.csv", "columns": {"id": "ticket"}}}
    settings = [{"tasks": "t", "layers": 0, "analyses": ["audit", "metaprobe"]}]
    study = study_in(
        tmp_path,
        tiny_model,
        tasks,
        settings,
        metaprobe={"weights": "soft"},
        audit={"threshold": 0.2},
    )
    flipped.to_csv(tmp_path / "a.csv")
    study.run()
    examples = pd.read_parquet(study.results / "tasks/t/examples.parquet")
    suspects = pd.read_table(study.results / "tables/suspects.tsv")
    found = load_setting(study.results).predict(suspects.text)
    assert found.nearest_1_suspect.all() and found.nearest_1_id.tolist() == suspects.id.tolist()
    quotes = found.reason.map(
        lambda reason: any(f"from “{text}”" in reason for text in suspects.text)
    )
    assert quotes.any() and (found.reason.str.contains("audit suspects") == quotes).all()

    right = FRAME.set_index("ticket").label[suspects.id].tolist()
    suspects.assign(decision=["drop", *right[1:]]).to_csv(
        tmp_path / "reviewed.tsv", sep="\t", index=False
    )
    study.config["tasks"]["t"]["corrections"] = "reviewed.tsv"
    study.run()
    assert "Embedded 0 texts" in (study.results / "logs/embed/t/m/0.log").read_text()
    assert not list(study.results.glob(".cache/vectors/m/earlier/*"))
    corrected = load_results(study.results)

    flipped["label"] = flipped.label.mask(flipped.ticket.isin(suspects.id), FRAME.label)
    flipped["split"] = flipped.ticket.map(examples.set_index("id").split)
    flipped[flipped.ticket != suspects.id[0]].to_csv(tmp_path / "b.csv")
    study.config |= {
        "study": "again",
        "tasks": {"t": {"train": "b.csv", "columns": {"id": "ticket"}}},
    }
    study.run()
    for name, table in load_results(tmp_path / "results/again").items():
        if name != "warnings":
            same = table.columns.drop(["origin", "source"], errors="ignore")
            pd.testing.assert_frame_equal(corrected[name][same], table[same], atol=1e-3)

    # A reviewer who keeps them all is not asked again.
    suspects.assign(decision="keep").to_csv(tmp_path / "kept.tsv", sep="\t", index=False)
    study.config |= {"study": study.results.name, "tasks": tasks}
    tasks["t"]["corrections"] = "kept.tsv"
    study.run("tables")
    assert load_results(study.results, allow_stale=True)["suspects"].empty
