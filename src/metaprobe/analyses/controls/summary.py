"""The tables of one task, computed from the scores that `Controls.measure` keeps."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from metaprobe.analyses.controls import PRIOR, PROBE, UNTRAINED
from metaprobe.analyses.controls.differences import compare_layers
from metaprobe.analyses.controls.measures import LayerResult
from metaprobe.analyses.controls.scored import Key, ScoredTest
from metaprobe.analyses.controls.targets import TARGETS
from metaprobe.analyses.controls.targets.base import Detection, Target
from metaprobe.foundation.places import PLACE_COLUMNS, Place
from metaprobe.report.places import by_site, with_whole_numbers
from metaprobe.report.tables import in_percent
from metaprobe.statistics.estimates import Interval
from metaprobe.statistics.verdicts import UNCLEAR, Verdict, judge

_NAMES = [*PLACE_COLUMNS, "method", "role", "test", "target", "label"]
_SHARES = ("^selectivity", "^validation$", "^lead", "^over_chance", "^recall", "^threshold_")


class Summary(NamedTuple):
    """The tables, in the order of `Plan.tables`."""

    table: pd.DataFrame
    differences: pd.DataFrame
    verdicts: pd.DataFrame


def summarise(layers: Mapping[Place, LayerResult], kind: str, detection: Detection) -> Summary:
    """`kind` names the target. The table and the verdicts have a row for each of its parts."""
    methods, differences = _all_methods(layers, TARGETS[kind]), []
    rows: list[dict] = []
    verdicts: list[dict] = []
    for name, of_test in methods.groupby("test", sort=False):
        test, below_best = ScoredTest(layers, str(name), TARGETS[kind]), set()
        for method, of_probe in of_test[of_test.role == PROBE].groupby("method"):
            compared, places = compare_layers(test, of_probe)
            differences.append(compared)
            below_best |= {(place, method) for place in places}
        for _, of_site in by_site(of_test):
            rows += _table_rows(test, of_site, below_best, detection)
            verdicts += _verdicts(test, of_site)
    table = pd.DataFrame(rows).sort_values("order", kind="stable", ignore_index=True)
    table = table.drop(columns=["order", "place", "works", "is_stored"]).assign(target=kind)
    if "no_selectivity" in table and "selectivity" not in table:
        table = table.assign(**Interval().named("selectivity"))
    names = list(table.filter(_NAMES))
    tables = (
        in_percent(table[[*names, *table.columns.drop(names)]], *_SHARES),
        pd.concat([part for part in differences if len(part)] or differences, ignore_index=True),
        in_percent(pd.DataFrame(verdicts)).assign(target=kind),
    )
    return Summary(*map(with_whole_numbers, tables))


def _all_methods(layers: Mapping[Place, LayerResult], target: Target) -> pd.DataFrame:
    """A row for each place, method and test set, with whether validation chose that place."""
    parts = (
        result.methods.assign(**place.columns(), place=[place] * len(result.methods))
        for place, result in layers.items()
    )
    methods = pd.concat(parts, ignore_index=True)
    best = _best_first(methods, target).drop_duplicates(["test", "model", "site", "method"])
    return methods.assign(best_layer=methods.index.isin(best.index), order=methods.index)


def _best_first(rows: pd.DataFrame, target: Target) -> pd.DataFrame:
    """The trained methods, by validation. A ranking cannot pass 1, so an error settles its ties."""
    measure, error = f"validation_{target.ranking[0].name}", target.ranking[1]
    trained = rows[rows.role.isin([PROBE, UNTRAINED])].round({measure: 9, error: 6})
    order = [measure, error, "method", "place"]
    return rows.loc[trained.sort_values(order, ascending=[False, True, True, True]).index]


def _keys(rows: pd.DataFrame) -> list[Key]:
    return list(zip(rows.place, rows.method, strict=True))


def _controls(rows: pd.DataFrame) -> pd.DataFrame:
    """One site's baselines, and the probes of its untrained twin at their own best layers."""
    is_deepest = rows.place.map(max(rows.place).__eq__)
    is_baseline = ~rows.role.isin([PROBE, UNTRAINED]) & is_deepest
    return rows[is_baseline | (rows.best_layer & (rows.role == UNTRAINED))]


def _table_rows(
    test: ScoredTest, rows: pd.DataFrame, below_best: set, detection: Detection
) -> Iterator[dict]:
    """The measures of every method at one site."""
    target, deciding = test.target, test.target.deciding
    controls = {key[1]: test.answers[key] for key in _keys(_controls(rows))}
    for key, facts in zip(_keys(rows), rows.to_dict("records"), strict=True):
        answers, is_probe = test.answers[key], facts["role"] == PROBE
        is_trained = facts["role"] in (PROBE, UNTRAINED)
        estimates = {measure: test.estimates(key, measure) for measure in target.measures}
        for part, names in enumerate(test.parts):
            row = facts | names | {"tied_with_best": is_probe and key not in below_best}
            for measure, of_parts in estimates.items():
                row |= measure.interval(of_parts[part]).named(measure.name)
            unseen = deciding.interval(test.unseen_estimates(key, deciding)[part])
            row |= {"seen": test.n_seen} | unseen.named(f"unseen_{deciding.name}")
            row |= target.table_columns(test.truth, answers, part, detection, is_trained)
            yield row | (target.lead_columns(test.truth, answers, controls) if is_probe else {})


def _verdicts(test: ScoredTest, rows: pd.DataFrame) -> Iterator[dict]:
    """For each part, the verdict on the probe and the layer of one site that validation chose.

    Those on single columns are corrected for their number.
    """
    target, deciding = test.target, test.target.deciding
    controls = _controls(rows[rows.role != PRIOR])
    rivals = {key[1]: key for key in _keys(controls)}
    works = set(controls.method[controls.works.astype(bool)])
    chosen, *others = _keys(_best_first(rows[rows.best_layer & (rows.role == PROBE)], target))

    def verdict_on(key: Key, part: int, count: int) -> Verdict:
        estimates = {name: test.unseen_estimates(k, deciding)[part] for name, k in rivals.items()}
        return judge(test.unseen_estimates(key, deciding)[part], estimates, works, count)

    for part, names in enumerate(test.parts):
        count = 1 if part == len(test.parts) - 1 else len(test.parts) - 1
        verdict, estimate = verdict_on(chosen, part, count), test.unseen_estimates(chosen, deciding)
        row = chosen[0].columns() | {"test": test.name} | names | {"method": chosen[1]}
        row |= verdict.columns(deciding, deciding.interval(estimate[part], count))
        control = rivals.get(verdict.control, (chosen[0], target.prior_method))
        for measure in target.measures[1:]:
            ours, theirs = (test.unseen_estimates(key, measure)[part] for key in (chosen, control))
            row |= measure.interval(ours).named(measure.name)
            row[f"control_{measure.name}"] = theirs.value + measure.chance
            row |= ours.less(theirs).interval().named(f"{measure.name}_lead")
        row |= target.verdict_columns(test.truth, test.answers[chosen], test.is_unseen)
        row |= {"examples": int(test.is_unseen.sum()), "groups": len(estimate[part].influences)}
        row |= {"seen": test.n_seen, "controls": "; ".join(rivals)}
        of_others = {key[1]: verdict_on(key, part, count).verdict for key in others}
        yield row | _dissent(verdict.verdict, of_others)


def _dissent(verdict: str, of_other_probes: dict[str, str]) -> dict:
    """The best other probe that clearly says something else; or, if none does, the best of them."""
    dissenting = [name for name, said in of_other_probes.items() if said not in (verdict, UNCLEAR)]
    name = next(iter(dissenting or of_other_probes), None)
    return {"other_probe": name, "other_probe_verdict": name and of_other_probes[name]}
