"""What a run must make again, and which inputs' dates it must ignore.

Snakemake judges by dates and by its own records in .snakemake/. Copying a study can change the
first and lose the second, so the stamps decide instead.
"""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Protocol

from metaprobe.freshness.judge import Freshness
from metaprobe.freshness.steps import LINKING, Step
from metaprobe.freshness.stored_study import save_plan
from metaprobe.pipeline.graph import Graph
from metaprobe.pipeline.vectors_set_aside import set_aside

_SUMMARIES = ("tabulate_", "list_results", "write_report")  # which nearly any change makes again


class Upgrader(Protocol):
    """Judges a study's results, whichever release stored them, and completes their stamps."""

    freshness: Freshness

    def complete_stamps(self, steps: Iterable[Step]) -> None: ...


class Reruns:
    """`is_forced` says whether the user has asked for an output to be made again in any case."""

    def __init__(self, graph: Graph, is_forced: Callable[[str], bool], upgrader: Upgrader) -> None:
        self.graph, self.study, self.is_forced = graph, graph.study, is_forced
        self.folder = Path(self.study.folder)
        self._upgrader, self.freshness = upgrader, upgrader.freshness
        self._is_settled = cache(self._find_settled)
        self._explained: set[tuple[str, str]] = set()

    def must_force(self, step: Step) -> bool:
        """Whether its result is out of date, though its inputs are not."""
        fault = self.freshness.fault(step.outputs[0])
        return fault is not None and fault[0] == step.outputs[0]

    def explanation(self, step: Step, in_full: bool) -> str | None:
        """Why a step is forced. It is given once for each rule and reason."""
        output, reason = self.freshness.fault(step.outputs[0]) or ("", "")
        is_routine = step.rule.startswith(_SUMMARIES) and not in_full
        if is_routine or (step.rule, reason) in self._explained:
            return None
        self._explained.add((step.rule, reason))
        return f"{self.study.folder}/{output} will be made again, because {reason}."

    def stays(self, path: str) -> bool:
        """Whether this run will leave an input as it is, so that its date means nothing."""
        result = self.graph.result(path)
        return result is None or self._is_settled(self.graph.step_of(result).outputs[0])

    def upgrade(self) -> None:
        self._upgrader.complete_stamps(self.graph.all_steps())

    def keep_vectors(self) -> None:
        """Before a task is read again, set its vectors aside for its next pass to copy from."""
        for task in self.study.tasks:
            if self.freshness.fault(f"tasks/{task}/examples.parquet"):
                set_aside(self.folder, task)

    def record_plan(self) -> None:
        """Store what the config asks for, whatever part of it this run makes."""
        plans = self.study.analyses
        save_plan(self.folder, self.graph.all_steps(), plans.results, plans.fitted)

    def _find_settled(self, output: str, may_be_missing: bool = False) -> bool:
        step = self.graph.step_of(output)
        is_whole = all((self.folder / path).exists() for path in step.outputs)
        if not (is_whole or step.temporary or may_be_missing) or self.freshness.fault(output):
            return False
        if any(self.is_forced(f"{self.study.folder}/{path}") for path in step.outputs):
            return False
        sources = (self.graph.step_of(path).outputs[0] for path in step.results)
        return all(self._is_settled(path, step.rule == LINKING) for path in sources)
