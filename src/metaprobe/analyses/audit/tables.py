"""The tables of suspect labels and of the examples behind the smallest margins."""

import pandas as pd

from metaprobe.analyses.audit import Plan
from metaprobe.data.corrections import DECISION
from metaprobe.pipeline.job import Job
from metaprobe.report.tables import Tables, stack

MARGINS = ["label", "other_label", "margin", "relative_margin"]
MARGINS += ["suspects", "without_suspects", "without_random"]


def audit(job: Job, plan: Plan) -> Tables:
    found = {setting: _tables(job.within(setting)) for setting in plan.settings}
    names = next(iter(found.values()))
    return {name: stack({setting: own[name] for setting, own in found.items()}) for name in names}


def _tables(part: Job) -> Tables:
    scored, arrays = part.table("suspects"), part.arrays("margins")
    is_suspect, pairs = arrays["is_suspect"], part.info("margins")["pairs"]
    summary = {
        "examples": len(scored),
        "suspects": is_suspect.sum(),
        "agreement": 100 * (scored.label == scored.suggested).mean(),
        "majority": 100 * scored.label.value_counts(normalize=True).max(),
    }
    examples = scored.assign(suspect=is_suspect)
    by_label = examples.groupby("label").suspect.agg(examples="size", suspects="sum").reset_index()
    support = [examples[:0].assign(pair="", weight=0.0)] + [
        examples.iloc[arrays[f"rows.{number}"]]
        .assign(pair="{label} and {other_label}".format(**pair), weight=arrays[f"weights.{number}"])
        .sort_values("weight", ascending=False, kind="stable")
        for number, pair in enumerate(pairs)
    ]
    suspects = scored[is_suspect].sort_values("score", ascending=False, kind="stable")
    return {
        "audit": pd.DataFrame([summary]),
        "suspects": suspects.assign(**{DECISION: ""}),
        "audit_margins": pd.DataFrame(pairs, columns=MARGINS).astype(
            dict.fromkeys(MARGINS[2:], float) | {"suspects": int}
        ),
        "support": pd.concat(support)[["pair", "weight", "suspect", *scored.columns]],
        "suspects_by_label": by_label.assign(share=100 * by_label.suspects / by_label.examples),
    }
