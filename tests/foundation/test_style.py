"""The steps that figures share."""

import pandas as pd
import pytest

from metaprobe.foundation.style import heat_map, panels


@pytest.mark.parametrize("values", [(3.33, 4.3), (0.012, 0.014), (71.2, 71.6), (0.52, 0.54)])
def test_a_heat_map_prints_enough_digits(values):
    _, (axes,) = panels(1)
    heat_map(axes, pd.DataFrame([values]))
    assert [float(text.get_text()) for text in axes.texts] == list(values)


def test_a_heat_map_tells_a_narrow_margin_from_none():
    _, (axes,) = panels(1)
    heat_map(axes, pd.DataFrame([[3.64, 0.0044, 0, 8.9e-16]]))
    assert [text.get_text() for text in axes.texts] == ["3.64", "<0.01", "0.00", "0.00"]
