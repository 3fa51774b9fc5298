"""A checked study: what its config names, the plan of each analysis, and their stages."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from metaprobe.encoders.spec import select_layers
from metaprobe.foundation.errors import InputError, at, require
from metaprobe.foundation.places import Place
from metaprobe.foundation.schema import parse
from metaprobe.foundation.settings import Setting
from metaprobe.pipeline.analysis import Analysis, Files, Plans, Stage
from metaprobe.pipeline.config import Block, config_schema
from metaprobe.pipeline.core_plan import CorePlan
from metaprobe.pipeline.subjects import Subjects


class Study(Subjects):
    """Building one checks the whole config, so that no job starts under a wrong one."""

    def __init__(
        self,
        given: Mapping[str, Any],
        analyses: tuple[type[Analysis], ...],
        may_use_gpus: bool = True,
    ) -> None:
        config = parse(config_schema(*cast(Any, analyses)), dict(given))
        by_name = {plan.name: plan for plan in analyses}

        def analyses_of(block: Block) -> list[str]:
            implied = (other for name in block.analyses for other in by_name[name].implied(config))
            return [*block.analyses, *implied]

        super().__init__(config, analyses_of, may_use_gpus)
        self.analyses = Plans()
        self.analyses |= {name: plan(self, self.analyses) for name, plan in by_name.items()}
        self.core = CorePlan(self, self.analyses)
        self._check_analyses()

    def stage(self, name: str) -> Stage:
        require(f"rule {name}", "stage", name, self._stages, " Mark its plan with `@stage`.")
        return self._stages[name]

    @cached_property
    def _stages(self) -> dict[str, Stage]:
        plans = (self.core, *self.analyses.values())
        return {name: stage for plan in plans for name, stage in plan.stages().items()}

    @cached_property
    def everything(self) -> list[str]:
        """The files of a finished study: its report, and all that `predict` needs."""
        return [f"{self.folder}/report.html"] + [
            f"{self.folder}/settings/{setting}/{name}"
            for setting, methods in self.analyses.fitted.items()
            for names in methods.values()
            for name in names
        ]

    @cached_property
    def targets(self) -> Files:
        found: Files = defaultdict(list)
        for plan in (self.core, *self.analyses.values()):
            for name, files in plan.targets().items():
                found[name] += files
        return dict(found)

    def forward_pass(self, setting: Setting) -> list[int]:
        """The layers that are extracted together with this one.

        Those are the config's layers, less any that an earlier pass has stored. A stored layer
        stays with its pass, so that adding a layer leaves the others and their results alone. The
        config cannot say which are stored, so this alone of the graph depends on the results.
        """
        (task, place), layer = setting, setting.layer
        with at(f"{task}/{place.model_title}"):
            select_layers(layer, self.last_layer(place))
        wanted = set(self.passes.get(setting.all_layers, ()))
        for folder in sorted(Path(self.folder, "passes", task, place.folder).glob("[0-9]*")):
            stored = [int(number) for number in folder.name.split("_")]
            if layer in stored:
                return stored
            wanted -= set(stored)
        # A user may have deleted a pass, and kept the layers that were linked from it.
        linked = Path(self.folder, "settings", task, place.folder)
        kept = {number for number in wanted if (linked / str(number) / "vectors.npy").exists()}
        wanted = kept if layer in kept else wanted - kept
        return sorted(wanted) if layer in wanted else [layer]

    def layers_by_task(self, site: Place) -> dict[str, list[int]]:
        """The layers that each task wants of this model and site."""
        wanted = self.passes.items()
        return {task: sorted(set(layers)) for (task, place), layers in wanted if place == site}

    @cached_property
    def passes(self) -> dict[tuple[str, Place], list[int]]:
        """The layers that are wanted of each task and site of a model."""
        found = defaultdict(list)
        others = (s for plan in self.analyses.values() for s in plan.other_settings())
        for setting in (*self.analyses.embedded, *others):
            found[setting.all_layers].append(setting.layer)
        return found

    def _check_analyses(self) -> None:
        for plan in self.analyses.values():
            for task in (
                s.task for s in plan.settings if self.is_paired(s.task) != plan.needs_pairs
            ):
                raise InputError(
                    f"tasks.{task}: the analysis `{plan.name}` needs pairs of texts. Name "
                    "`columns.corrupt`, `columns.answer` and `columns.wrong`."
                    if plan.needs_pairs
                    else f"tasks.{task}: the analysis `{plan.name}` needs labels, and the task has "
                    "pairs of texts. Give its settings `analyses: [patching]`."
                )
            for task in (setting.task for setting in plan.settings if plan.needs_classes):
                if (target := self.target(task)) != "classes":
                    raise InputError(
                        f"tasks.{task}: the analysis `{plan.name}` needs classes, and the task's "
                        f"target is {target}. Give its settings `analyses: [controls]`."
                    )
            plan.check()
            for task in dict.fromkeys(setting.task for setting in plan.settings):
                if plan.needs_test and not self.has_test(task):
                    raise InputError(
                        f"tasks.{task}: the analysis `{plan.name}` needs test examples. Give "
                        "`test`, or a `test_fraction` above 0."
                    )
        if not (self.tasks or self.core.fetched_models):
            raise InputError("the study is empty. List `settings` or `ambiguity.domains`.")
