"""docs/api.md is what its generator makes of the docstrings as they are now."""

import re

import metaprobe
from docs.make_api import PAGE, render


def test_the_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == render(), "docs/api.md is stale. Run `make docs`."


def test_it_has_the_public_names_and_the_methods_of_their_results():
    headings = set(re.findall(r"^###? (\S+)$", render(), re.MULTILINE))
    assert set(metaprobe.__all__) <= headings
    assert {"Separability.plot", "ProbedLayers.cosines", "FittedSetting.predict"} <= headings
    assert "Direction.project" in headings  # which only methods return
    assert "MetaProbe.save" in headings and "MetaProbe.get_params" not in headings
