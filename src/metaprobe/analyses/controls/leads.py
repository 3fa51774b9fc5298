"""Each probe against its best control: a paired difference, with an interval over sentences."""

import numpy as np
import pandas as pd

from metaprobe.statistics import grouped_resamples, interval, weighted_mean

PROBES = ("linear", "mlp")
RANDOM_MODEL = ", random model"  # after a probe's name: the same probe on the untrained model


def add_leads(table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """`table` has the rows of `Controls.measure` for the models and layers of one task.

    The controls are the baselines, and the probes of the untrained model at their own best layer.
    Layers are chosen by validation accuracy alone.
    """
    probes = table.dropna(subset="validation")
    best = probes.sort_values("layer").groupby(["test", "model", "method"]).validation.idxmax()
    table = table.assign(best_layer=table.index.isin(best))
    leads = {}
    for _, rows in table.groupby(["test", "model"]):
        is_probe = rows.method.isin(PROBES)
        controls = rows[~is_probe & (rows.best_layer | rows.validation.isna())]
        control = controls.loc[controls.accuracy.idxmax()]
        counts = grouped_resamples(np.asarray(control.sentences), seed)
        for index, correct in rows.correct[is_probe].items():
            lead = weighted_mean(np.asarray(correct) - np.asarray(control.correct), counts)
            leads[index] = {"best_control": control.method, **interval("lead", lead)}
    found = pd.DataFrame.from_dict(leads, orient="index")
    return table.drop(columns=["correct", "sentences"]).join(found)
