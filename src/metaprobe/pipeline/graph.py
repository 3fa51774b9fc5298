"""The steps of a study, from the files that each rule declares and the plan of its stage."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from metaprobe.freshness.steps import Step
from metaprobe.pipeline.study import Study

# The role of inputs that only divide a job's work. Its result does not depend on their number.
SHARDS = "shards"

Paths = str | list[str]
Wildcards = Mapping[str, str]


class RuleFiles(NamedTuple):
    """A rule's files by role. An input is a pattern, a list of them, or a function of wildcards."""

    inputs: Mapping[str, Paths | Callable[[Any], Paths]]
    outputs: Mapping[str, Paths]
    patterns: list[re.Pattern]  # of the outputs, with a group for each wildcard
    temporary: bool


class Graph:
    def __init__(self, study: Study) -> None:
        self.study, self._prefix = study, f"{study.folder}/"
        self._rules: dict[str, RuleFiles] = {}
        # Each answer is kept, so that a run's graph does not change as its results appear.
        self._inputs, self._step = cache(self._find_inputs), cache(self._find_step)
        self._producer = cache(self._find_producer)

    def add(self, name: str, rule: RuleFiles) -> None:
        self._rules[name] = rule

    def inputs(self, name: str, wildcards: Wildcards) -> dict[str, Paths]:
        """A job's inputs by role, as paths from the working folder."""
        return self._inputs(name, frozenset(wildcards.items()))

    def step(self, name: str, wildcards: Wildcards) -> Step:
        return self._step(name, frozenset(wildcards.items()))

    def step_of(self, result: str) -> Step:
        return self._step(*self._producer(self._prefix + result))

    def result(self, path: str) -> str | None:
        """A path from the study's folder, or None for a file that no rule makes."""
        return path.removeprefix(self._prefix) if self._producer(path) else None

    def all_steps(self) -> list[Step]:
        """Those of everything that the config asks for. Each comes after those that it needs."""
        found: dict[str, Step] = {}

        def visit(result: str) -> None:
            if (step := self.step_of(result)).outputs[0] not in found:
                for source in step.results:
                    visit(source)
                found[step.outputs[0]] = step

        targets = _listed([self.study.everything, *self.study.targets.values()])
        for result in filter(None, map(self.result, targets)):
            visit(result)
        return list(found.values())

    def _find_producer(self, path: str) -> Any:
        for name, rule in self._rules.items():
            for pattern in rule.patterns:
                if found := pattern.fullmatch(path):
                    return name, frozenset(found.groupdict().items())
        return None

    def _find_inputs(self, name: str, wildcards: frozenset) -> dict[str, Paths]:
        values = dict(wildcards)
        return {
            role: given(SimpleNamespace(**values)) if callable(given) else _filled(given, values)
            for role, given in self._rules[name].inputs.items()
        }

    def _find_step(self, name: str, wildcards: frozenset) -> Step:
        rule, stage, values = self._rules[name], self.study.stage(name), dict(wildcards)
        parameters = {"version": stage.version, **stage.plan(values).parameters}
        by_role = self._inputs(name, wildcards)
        inputs = list(dict.fromkeys(_listed(by_role[role] for role in by_role if role != SHARDS)))
        outputs = _filled(_listed(rule.outputs.values()), values)
        return Step(
            name,
            json.loads(json.dumps(parameters)),  # as a stamp would give them back
            results=list(filter(None, map(self.result, inputs))),
            files=[path for path in inputs if not self.result(path)],
            outputs=[path.removeprefix(self._prefix) for path in outputs],
            temporary=rule.temporary,
        )


def _filled(patterns: Paths, values: Wildcards) -> Paths:
    if isinstance(patterns, str):
        return str(patterns).format(**values)
    return [str(pattern).format(**values) for pattern in patterns]


def _listed(groups: Iterable[Paths]) -> list[str]:
    lists = ([paths] if isinstance(paths, str) else paths for paths in groups)
    return [str(path) for paths in lists for path in paths]
