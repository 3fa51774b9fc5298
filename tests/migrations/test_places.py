"""A study of version 0.3.0, whose files packed a head into a layer and a site into a name."""

import pandas as pd
import pytest
import yaml

from metaprobe import load_results, load_setting
from tests.studies import Folder

SHIFTS = "letters/small+heads/1"


def test_its_edits_and_verdicts_are_read_by_site_layer_and_head(released_sites):
    folder = released_sites / "results/sites"
    stored = pd.read_parquet(folder / f"settings/{SHIFTS}/shifts.parquet")
    results = load_results(folder)
    shifts = results[f"shifts/{SHIFTS}"]
    assert (10**12 + 1000 * shifts.layer + shifts["head"]).tolist() == stored.layer.tolist()
    assert set(shifts.site) == {"heads"} and shifts.after.equals(stored.after)
    assert set(results[f"probe_scores/{SHIFTS}"]["head"]) == {0, 1}
    assert set(results["audit"].site) == {"mlp"}
    assert "small (heads)" in repr(results) and "small+" not in repr(results).partition("Tables")[0]
    assert "flip" not in str(next(row for row in results._rows if row.site == "heads").used)


def test_a_site_is_chosen_by_name_or_by_its_folder(released_sites):
    folder = released_sites / "results/sites"
    for setting in (
        load_setting(folder, "letters", site="mlp"),
        load_setting(folder, "letters", "small+mlp"),
    ):
        assert (setting.model, setting.site, setting.layer) == ("small", "mlp", 1)
    assert load_setting(folder, "letters", layer=1).site == "residual"


@pytest.mark.slow
def test_running_it_again_embeds_nothing_and_gives_the_same_numbers(released_sites):
    study = Folder(released_sites, yaml.safe_load((released_sites / "sites.yaml").read_text()))
    before = load_results(study.results)
    assert not {job.split()[0] for job in study.planned()} & {"embed", "read_task", "pick_layer"}
    study.run()
    after = load_results(study.results)
    # The edits' controls, and with them the verdicts' columns, now go with the specific direction.
    of_edits = ["layer", "head", "shift", "share", "flipped", "auroc"]
    for name in ("controls_verdicts", "interventions"):
        numbers = (
            of_edits if name == "interventions" else before[name].select_dtypes("number").columns
        )
        pd.testing.assert_frame_equal(after[name][numbers], before[name][numbers], atol=0.05)
