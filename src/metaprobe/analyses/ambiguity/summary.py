"""From the ambiguity probes' outputs to scores, an audit, and a verdict for each domain."""

from collections import Counter
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from metaprobe.analyses.ambiguity.protocol import Protocol, Scores
from metaprobe.report.verdict_sentences import evidence
from metaprobe.statistics.estimates import AUROC, Interval
from metaprobe.statistics.metrics import CHANCE
from metaprobe.statistics.neighbourhoods import FROM_AFAR
from metaprobe.statistics.verdicts import YES, judge

BEST = "best"  # in place of a pooling or a layer: whichever each run's validation rows prefer


class Probed(NamedTuple):
    """One model's log-odds, (poolings, layers, training domains, runs, sentences).

    `from_afar` is (poolings, layers, domains, 3): the value and the interval of that check.
    """

    poolings: list[str]
    layers: list[str]
    trained: np.ndarray
    random: np.ndarray | None
    from_afar: np.ndarray


def summarise(
    protocol: Protocol, models: Mapping[str, Probed], baselines: Mapping[str, np.ndarray]
) -> tuple[list[dict], list[dict]]:
    """Rows of scores and of verdicts. `baselines` holds (training domains, runs, sentences)."""
    scores: list[dict] = []
    verdicts = []
    for (d, source), (model, probed) in product(enumerate(protocol.rows), models.items()):
        trained, choices = _with_best(protocol, probed, probed.trained[:, :, d], source)
        random: dict[tuple[str, str], np.ndarray] = {}
        if probed.random is not None:
            random, _ = _with_best(protocol, probed, probed.random[:, :, d], source)
        pooling, layer = Counter(choices).most_common(1)[0][0]
        checks = probed.from_afar[probed.poolings.index(pooling), probed.layers.index(layer)]
        transfers: dict[str, float] = {}  # the AUROC where it is above chance
        reversals: dict[str, float] = {}  # and where it is below
        failures, verdict = [], {}
        for target in protocol.rows:
            rivals = {n: protocol.score(odds[d], source, target) for n, odds in baselines.items()}
            for key, log_odds in trained.items():
                if (ours := protocol.score(log_odds, source, target)) is None:
                    continue
                if random:
                    rivals["random_model"] = protocol.score(random[key], source, target)
                controls = {name: found for name, found in rivals.items() if found is not None}
                place = {"model": model, "pooling": key[0], "layer": key[1]}
                scores.append(place | {"train": source, "test": target} | _columns(ours, controls))
                if key != (BEST, BEST):
                    continue
                if target == source:
                    verdict = _against_baselines(ours, controls, Interval(*checks[d]))
                elif (side := ours.auroc.side_of(CHANCE)) > 0:
                    transfers[target] = ours.auroc.value
                else:
                    failures.append(target)
                    reversals |= {target: ours.auroc.value} if side < 0 else {}
        verdict["most_chosen"] = f"{pooling} {layer}"
        verdict |= {"transfers_to": ", ".join(transfers), "fails_on": ", ".join(failures)}
        row = {"domain": source, "model": model, **verdict}
        verdicts.append({**row, "statement": _statement(row, transfers, reversals)})
    return scores, verdicts


def shared_sentences(protocol: Protocol) -> dict[str, str]:
    """For each domain, the sentences that it loses when each other one trains the probe."""
    return {
        target: ", ".join(
            f"{source}: {removed}"
            for source in protocol.rows
            if (removed := len(rows) - len(protocol.test_rows[source, target]))
        )
        for target, rows in protocol.rows.items()
    }


def _with_best(
    protocol: Protocol, probed: Probed, log_odds: np.ndarray, source: str
) -> tuple[dict[tuple[str, str], np.ndarray], list[tuple[str, str]]]:
    keys = list(product(probed.poolings, probed.layers))
    candidates = log_odds.reshape(len(keys), *log_odds.shape[2:])
    found = dict(zip(keys, candidates, strict=True))
    for pooling, layers in zip(probed.poolings, log_odds, strict=True):
        found[pooling, BEST], _ = protocol.select(layers, source)
    found[BEST, BEST], choices = protocol.select(candidates, source)
    return found, [keys[choice] for choice in choices]


def _columns(ours: Scores, controls: Mapping[str, Scores]) -> dict[str, float]:
    return {
        **ours.accuracy.named("accuracy"),
        "seed_deviation": ours.seed_deviation,
        **ours.auroc.named("auroc"),
        "chance": CHANCE,
        **{name: found.accuracy.value for name, found in controls.items()},
    }


def _against_baselines(ours: Scores, controls: Mapping[str, Scores], from_afar: Interval) -> dict:
    """The lead in accuracy is over the most accurate baseline, and the verdict is by AUROC."""
    correct = {"chance": np.full_like(ours.correct, CHANCE)}
    correct |= {name: found.correct for name, found in controls.items()}
    best = max(correct, key=lambda name: ours.examples.balanced_mean(correct[name]))
    # There are no other sentences to show that a baseline works, so any that is above chance may.
    may_work = [name for name, found in controls.items() if found.auroc.value > CHANCE]
    rivals = {name: found.estimate for name, found in controls.items()}
    verdict = judge(ours.estimate, rivals, may_work, inflation=ours.inflation).confirmed_by(
        from_afar
    )
    return {
        **ours.accuracy.named("accuracy"),
        "best_baseline": best,
        "baseline_accuracy": ours.examples.balanced_mean(correct[best]),
        **ours.examples.balanced_estimate(ours.correct - correct[best]).interval().named("lead"),
        "beats_baseline": verdict.verdict == YES,
        **verdict.columns(AUROC, ours.auroc),
        **from_afar.named(FROM_AFAR),
    }


def _statement(row: dict, transfers: Mapping[str, float], reversals: Mapping[str, float]) -> str:
    def listed(aurocs: Mapping[str, float]) -> str:
        return ", ".join(f"{name} ({auroc:.2f})" for name, auroc in aurocs.items())

    judged = evidence(pd.Series(row | {"seen": 0}))
    text = f"On {row['domain']}, the {row['model']} probe {judged}"
    if transfers:
        rest = f", but not to {row['fails_on']}" if row["fails_on"] else ""
        text += f" It transfers above chance to {listed(transfers)}{rest}."
    elif row["fails_on"]:
        text += " It transfers above chance to no other domain."
    return f"{text} It is below chance on {listed(reversals)}." if reversals else text
