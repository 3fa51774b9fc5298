import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from metaprobe import ClassifierEnsemble, DirectProbe, MetaProbe
from tests.tiny import blobs

SMALL = ClassifierEnsemble(hidden=[(), (16,)], seeds=2, epochs=30, learning_rate=0.03)
ESTIMATORS = [
    DirectProbe(n_jobs=1),
    SMALL,
    MetaProbe(weights="soft"),
    MetaProbe(k=3, n_points=100, ensemble=SMALL, probe=DirectProbe(n_jobs=1)),
]
each_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)


@pytest.mark.filterwarnings("ignore:.*same vector")
@parametrize_with_checks(ESTIMATORS)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@each_estimator
@pytest.mark.parametrize("names", [["NA", "b", "c"], [(1, "x"), (1, "y"), (0,)], [1, "1", None]])
def test_any_labels_survive_saving_and_loading(estimator, names, tmp_path):
    X, codes = blobs(0, spread=8)
    y = [names[code] for code in codes]
    fitted = clone(estimator).fit(X, y)
    fitted.save(tmp_path / "saved")
    loaded = type(estimator).load(tmp_path / "saved")
    assert loaded.predict(X).tolist() == y and loaded.score(X, y) == 1
    assert repr(loaded) == repr(fitted)
    method = "transform" if isinstance(loaded, DirectProbe) else "predict_proba"
    assert np.array_equal(getattr(loaded, method)(X / 4), getattr(fitted, method)(X / 4))


@each_estimator
def test_pipelines_pandas_and_torch(estimator):
    X, y = blobs(0, spread=8)
    frame = pd.DataFrame(X).add_prefix("x")
    assert (
        make_pipeline(StandardScaler(), clone(estimator)).fit(frame, pd.Series(y)).score(frame, y)
        == 1
    )
    tensor = torch.tensor(X, dtype=torch.bfloat16, requires_grad=True)
    assert clone(estimator).fit(tensor, torch.tensor(y)).score(tensor, y) == 1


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


def test_imports_run_one_way():
    """The one way back is the registry, from which the config takes the analyses' sections."""
    order = ["geometry", "data", "encoders", "models", "pipeline", "analyses"]
    source = Path(__file__).parents[1] / "src/metaprobe"
    for level, package in [*enumerate(order), (order.index("pipeline"), "report")]:
        for path in (source / package).rglob("*.py"):
            text = path.read_text().replace("from metaprobe.analyses import registered", "")
            assert "import snakemake" not in text and "from snakemake" not in text
            assert not [
                above for above in order[level + 1 :] if f"from metaprobe.{above}" in text
            ], path
