"""From the ambiguity probes' outputs to scores, an audit, and a verdict for each domain."""

from collections import Counter
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from metaprobe.analyses.ambiguity.protocol import Protocol, Scores
from metaprobe.report.methods import method_name
from metaprobe.statistics import interval, side_of_zero

BEST = "best"  # in place of a pooling or a layer: whichever each run's validation rows prefer
CHANCE = 0.5


class Probed(NamedTuple):
    """One model's log-odds, (poolings, layers, training domains, runs, sentences)."""

    poolings: list[str]
    layers: list[str]
    trained: np.ndarray
    random: np.ndarray | None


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
        transfers: dict[str, float] = {}  # the accuracy where it is above chance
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
                scores.append(
                    {**place, "train": source, "test": target, **_columns(ours, controls)}
                )
                if key != (BEST, BEST):
                    continue
                if target == source:
                    verdict = _against_baselines(ours, controls)
                elif (side := _side_of_chance(scores[-1])) > 0:
                    transfers[target] = scores[-1]["accuracy"]
                else:
                    failures.append(target)
                    reversals |= {target: scores[-1]["accuracy"]} if side < 0 else {}
        verdict |= {
            "most_chosen": " ".join(Counter(choices).most_common(1)[0][0]),
            "transfers_to": ", ".join(transfers),
            "fails_on": ", ".join(failures),
        }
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
        **interval("accuracy", ours.accuracy),
        "seed_deviation": ours.seed_deviation,
        **interval("auroc", ours.auroc),
        "chance": CHANCE,
        **{name: float(found.accuracy[0]) for name, found in controls.items()},
    }


def _against_baselines(ours: Scores, controls: Mapping[str, Scores]) -> dict:
    accuracies = {"chance": np.full_like(ours.accuracy, CHANCE)}
    accuracies |= {name: found.accuracy for name, found in controls.items()}
    best = max(accuracies, key=lambda name: accuracies[name][0])
    lead = interval("lead", ours.accuracy - accuracies[best])
    return {
        **interval("accuracy", ours.accuracy),
        "best_baseline": best,
        "baseline_accuracy": float(accuracies[best][0]),
        **lead,
        "beats_baseline": side_of_zero(lead["lead_low"], lead["lead_high"]) > 0,
    }


def _side_of_chance(row: dict) -> int:
    return side_of_zero(row["accuracy_low"] - CHANCE, row["accuracy_high"] - CHANCE)


def _statement(row: dict, transfers: Mapping[str, float], reversals: Mapping[str, float]) -> str:
    def listed(accuracies: Mapping[str, float]) -> str:
        return ", ".join(f"{name} ({accuracy:.3f})" for name, accuracy in accuracies.items())

    comparisons = {1: "beats", 0: "does not clearly beat", -1: "is clearly behind"}
    text = (
        f"On {row['domain']}, the {row['model']} probe ({row['accuracy']:.3f}) "
        f"{'is below chance, and ' if _side_of_chance(row) < 0 else ''}"
        f"{comparisons[side_of_zero(row['lead_low'], row['lead_high'])]} the best baseline "
        f"({method_name(row['best_baseline'])}, {row['baseline_accuracy']:.3f}): the paired "
        f"difference is {row['lead']:+.3f} (95% interval {row['lead_low']:+.3f} to "
        f"{row['lead_high']:+.3f})."
    )
    if transfers:
        rest = f", but not to {row['fails_on']}" if row["fails_on"] else ""
        text += f" It transfers above chance to {listed(transfers)}{rest}."
    elif row["fails_on"]:
        text += " It transfers above chance to no other domain."
    return f"{text} It is below chance on {listed(reversals)}." if reversals else text
