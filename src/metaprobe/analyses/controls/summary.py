"""The tables of one task, computed from the scores that `Controls.measure` keeps."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import pandas as pd

from metaprobe.analyses.controls import PRIOR, PROBE, UNTRAINED
from metaprobe.analyses.controls.differences import compare_layers
from metaprobe.analyses.controls.measures import LayerResult
from metaprobe.analyses.controls.scored import Key, ScoredTest
from metaprobe.analyses.controls.targets import TARGETS, target_of
from metaprobe.analyses.controls.targets.base import Detection, Target
from metaprobe.foundation.places import PLACE_COLUMNS, Place
from metaprobe.report.places import by_site, places_of, with_whole_numbers
from metaprobe.report.tables import in_percent
from metaprobe.statistics.estimates import Estimate, Interval, Measure
from metaprobe.statistics.neighbourhoods import FROM_AFAR
from metaprobe.statistics.verdicts import UNCLEAR, Verdict, judge

_NAMES = [*PLACE_COLUMNS, "method", "role", "test", "target", "label"]
_INTERNAL = ["order", "place", "part", "works", "is_stored", "judges", "combining_gain"]
_FROM_AFAR = list(Interval().named(FROM_AFAR))
_SHARES = ("^selectivity", "^validation$", "^lead", "^over_chance", "^recall", "^threshold_")


class Summary(NamedTuple):
    """The tables, in the order of `Plan.tables`."""

    table: pd.DataFrame
    differences: pd.DataFrame
    verdicts: pd.DataFrame

    def below_control(self, test: str, method: str) -> set[Place]:
        """The places where this probe scores no higher than the control of its site's verdict."""
        target = target_of(self.verdicts)
        measure, rows = target.deciding.name, target.overall(self.table)
        controls = target.overall(self.verdicts)[["model", "site", "test", f"control_{measure}"]]
        rows = rows[(rows.test == test) & (rows.method == method)].merge(controls)
        return set(places_of(rows[rows[f"unseen_{measure}"] <= rows[f"control_{measure}"]]))


def summarise(layers: Mapping[Place, LayerResult], kind: str, detection: Detection) -> Summary:
    """`kind` names the target. The table and the verdicts have a row for each of its parts."""
    methods, differences = _all_methods(layers, TARGETS[kind]), []
    rows: list[dict] = []
    verdicts: list[dict] = []
    for name, of_test in methods.groupby("test", sort=False):
        test, below_best = ScoredTest(layers, str(name), TARGETS[kind]), set()
        for (method, part), of_probe in of_test[of_test.role == PROBE].groupby(["method", "part"]):
            compared, places = compare_layers(test, of_probe)
            differences += [compared] if part == len(test.parts) - 1 else []
            below_best |= {(place, method, part) for place in places}
        for _, of_site in by_site(of_test):
            for _, of_part in of_site.groupby("part"):
                rows += _table_rows(test, of_part, below_best, detection)
                verdicts.append(_verdict(test, of_part))
    table = pd.DataFrame(rows).sort_values("order", kind="stable", ignore_index=True)
    table = table.drop(columns=_INTERNAL).assign(target=kind)
    if "no_selectivity" in table and "selectivity" not in table:
        table = table.assign(**Interval().named("selectivity"))
    names = list(table.filter(_NAMES))
    tables = (
        in_percent(table[[*names, *table.columns.drop(names)]], *_SHARES),
        in_percent(pd.concat([d for d in differences if len(d)] or differences, ignore_index=True)),
        in_percent(pd.DataFrame(verdicts)).assign(target=kind),
    )
    return Summary(*map(with_whole_numbers, tables))


def _all_methods(layers: Mapping[Place, LayerResult], target: Target) -> pd.DataFrame:
    """A row for each place, method, test set and part, with whether validation chose that place."""
    parts = (
        result.methods.assign(**place.columns(), place=[place] * len(result.methods))
        for place, result in layers.items()
    )
    methods = pd.concat(parts, ignore_index=True)
    methods = methods.reindex(columns=list(dict.fromkeys([*methods, "judges", "combining_gain"])))
    best = _best_first(methods, target).drop_duplicates(["test", "model", "site", "method", "part"])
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
    """The measures of every method at one site, on one part of the target."""
    target, deciding, part = test.target, test.target.deciding, int(rows.part.iloc[0])
    controls = {key[1]: test.answers[key] for key in _keys(_controls(rows))}
    for key, facts in zip(_keys(rows), rows.to_dict("records"), strict=True):
        answers, is_probe = test.answers[key], facts["role"] == PROBE
        is_trained = facts["role"] in (PROBE, UNTRAINED)
        row = (
            facts
            | test.parts[part]
            | {"tied_with_best": is_probe and (*key, part) not in below_best}
        )
        for measure in target.measures:
            row |= measure.interval(test.estimates(key, measure)[part]).named(measure.name)
        unseen = deciding.interval(test.unseen_estimates(key, deciding)[part])
        row |= {"seen": test.n_seen} | unseen.named(f"unseen_{deciding.name}")
        row |= target.table_columns(test.truth, answers, part, detection, is_trained)
        yield row | (target.lead_columns(test.truth, answers, controls) if is_probe else {})


def _verdict(test: ScoredTest, rows: pd.DataFrame) -> dict:
    """On one site and part, for the probe and the layer that validation chose.

    A verdict on one of several columns is corrected for their number.
    """
    target, deciding, part = test.target, test.target.deciding, int(rows.part.iloc[0])
    count = 1 if part == len(test.parts) - 1 else len(test.parts) - 1
    controls = _controls(rows[rows.role != PRIOR])
    works = set(controls.method[controls.works.astype(bool)])

    def estimate(key: Key, measure: Measure = deciding) -> Estimate:
        return test.unseen_estimates(key, measure)[part]

    def rivals_of(method: str) -> dict[str, Key]:
        return {
            key[1]: key
            for key in _keys(controls[controls.judges.isna() | (controls.judges == method)])
        }

    def verdict_on(probe: pd.Series) -> Verdict:
        rivals = {name: estimate(key) for name, key in rivals_of(probe.method).items()}
        verdict = judge(estimate((probe.place, probe.method)), rivals, works, count)
        return verdict.confirmed_by(Interval(*probe[_FROM_AFAR]))

    probe, *others = (row for _, row in _best_probes(rows, controls, target).iterrows())
    verdict = verdict_on(probe)
    chosen = (probe.place, probe.method)
    rivals = rivals_of(probe.method)
    row = probe.place.columns() | {"test": test.name} | test.parts[part] | {"method": probe.method}
    row |= verdict.columns(deciding, deciding.interval(estimate(chosen), count))
    row |= probe[_FROM_AFAR].to_dict()
    control = rivals.get(verdict.control, (probe.place, target.prior_method))
    for measure in target.measures[1:]:
        ours, theirs = estimate(chosen, measure), estimate(control, measure)
        row |= measure.interval(ours, count).named(measure.name)
        row[f"control_{measure.name}"] = theirs.value + measure.chance
        row |= ours.less(theirs).interval(count).named(f"{measure.name}_lead")
    row |= target.verdict_columns(test.truth, test.answers[chosen], test.is_unseen)
    row |= {"examples": int(test.is_unseen.sum()), "groups": len(estimate(chosen).influences)}
    row |= {"seen": test.n_seen, "controls": "; ".join(rivals), "comparisons": count}
    return row | _dissent(
        verdict.verdict, {other.method: verdict_on(other).verdict for other in others}
    )


def _best_probes(rows: pd.DataFrame, controls: pd.DataFrame, target: Target) -> pd.DataFrame:
    """Each probe at its best layer, the best first. None is credited with combining words."""
    probes = rows[rows.best_layer & (rows.role == PROBE)]
    measure = f"validation_{target.ranking[0].name}"
    gains = controls.dropna(subset="judges").set_index("judges").combining_gain
    fair = probes[measure] - probes.method.map(gains.to_dict()).astype(float).fillna(0)
    return _best_first(probes.assign(**{measure: fair}), target)


def _dissent(verdict: str, of_other_probes: dict[str, str]) -> dict:
    """The best other probe that clearly says something else; or, if none does, the best of them."""
    dissenting = [name for name, said in of_other_probes.items() if said not in (verdict, UNCLEAR)]
    name = next(iter(dissenting or of_other_probes), None)
    return {"other_probe": name, "other_probe_verdict": name and of_other_probes[name]}
