"""The figures of the notebook's results show the results' own numbers, and can be saved."""

from xml.etree import ElementTree

import numpy as np
import pytest

from metaprobe import DirectProbe, InputError, probe_layers, separability
from tests.studies import HOSTILE
from tests.tiny import blobs

X, CODES = blobs(0, width=40, labels=6)
Y = np.array(HOSTILE)[CODES]


def saved_text(figure, folder):
    figure.savefig(folder / "figure.svg")
    figure.savefig(folder / "figure.pdf")
    assert b"/Type3" not in (folder / "figure.pdf").read_bytes()
    assert figure._repr_png_().startswith(b"\x89PNG")
    return set(ElementTree.parse(folder / "figure.svg").getroot().itertext())


def test_separability_by_layer_and_by_pair(tmp_path):
    found = separability({"$a$": [X, X**3], "_b": X}, Y, max_pairs=9)
    curves, matrix = found.plot(), found.plot("pairs", model="$a$", layer=1)
    np.testing.assert_allclose(curves.axes[0].lines[0].get_ydata(), found.table.score[:2])
    shown = np.triu(matrix.axes[0].images[0].get_array().filled(0))
    np.testing.assert_allclose(np.sort(shown[shown != 0]), np.sort(found.pairs.score[9:18]))
    assert {"$a$", "_b"} <= saved_text(curves, tmp_path)
    assert set(HOSTILE) <= saved_text(matrix, tmp_path)
    with pytest.raises(InputError, match="no layer 1"):
        found.plot("pairs", layer=1)


def test_probes_by_layer(tmp_path):
    probed = probe_layers(
        [X, X**3], Y, tests={"shifted": (np.stack([X, X]) + 9, np.roll(Y, 30))}, probes="linear"
    )
    rows = probed.table.query("test == 'shifted' and method == 'linear'")
    np.testing.assert_allclose(probed.plot().axes[1].lines[0].get_ydata(), rows.auroc)
    low, high = probed.plot().axes[1].get_ylim()
    assert low < probed.table.auroc.min() and probed.table.auroc.max() < high
    assert {"shifted", "linear probe", "commonest label"} <= saved_text(probed.plot(), tmp_path)


def test_the_support_lies_on_the_margins_edges(tmp_path):
    probe, pair = DirectProbe().fit(X, Y), (HOSTILE[4], HOSTILE[5])
    figure = probe.plot(*pair)
    first, second, support = (line.get_xdata() for line in figure.axes[0].lines)
    half = probe.cluster_distances_[tuple(map(probe.classes_.tolist().index, pair))] / 2
    assert (first.max(), second.min()) == pytest.approx((-half, half))
    np.testing.assert_allclose(np.abs(support), np.full(len(probe.support(*pair)), half), 1e-5)
    assert not figure.axes[0].get_title()
    assert "closest clusters" in DirectProbe().fit(X[:60, :2], Y[:60]).plot().axes[0].get_title()
    assert set(pair) <= saved_text(figure, tmp_path)
    assert set(HOSTILE) <= saved_text(probe.plot(), tmp_path)
