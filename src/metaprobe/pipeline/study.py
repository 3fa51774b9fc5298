"""A checked study: its settings, its analyses, and the tasks and models that they need."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from metaprobe.data.catalogue import DIGITS, DOMAIN_TASK, DOMAINS, TASKS
from metaprobe.data.spec import DomainSpec, TaskSpec
from metaprobe.encoders.shapes import model_shape
from metaprobe.encoders.spec import MODELS, ModelSpec, Shape, select_layers
from metaprobe.errors import InputError, at, require, require_file
from metaprobe.freshness.stored_study import Fitted
from metaprobe.pipeline import core
from metaprobe.pipeline.analysis import Analysis, Files, Stage
from metaprobe.pipeline.config import ANALYSES, Block, Config
from metaprobe.pipeline.ready import ready_depth
from metaprobe.pipeline.settings import RANDOM, READY, Setting, by_layer
from metaprobe.schema import parse


class Study:
    """Building one checks the whole config, so that no job starts under a wrong one."""

    def __init__(self, given: Mapping[str, Any], may_use_gpus: bool = True) -> None:
        self.config: Any = parse(Config, dict(given))  # its sections depend on the analyses
        self.folder, self.may_use_gpus = f"results/{self.config.study}", may_use_gpus
        self._shapes: dict[str, Shape] = {}
        self._check_definitions()
        self._requested: dict[Setting, set[str]] = {}
        self.groups: dict[Setting, str] = {}
        for number, block in enumerate(self.config.settings):
            implied = [o for name in block.analyses for o in ANALYSES[name].implied(self.config)]
            for setting in self._expand(f"settings.{number}", block):
                self._requested.setdefault(setting, set()).update(block.analyses, implied)
                if block.group and self.groups.setdefault(setting, block.group) != block.group:
                    raise InputError(f"settings.{number}: {setting} is in both groups. Choose one.")
        self._requested = {one: self._requested[one] for one in by_layer(self._requested)}
        self.core = core.Plan(self)
        self.analyses = {name: plan(self) for name, plan in ANALYSES.items()}
        self._check_analyses()

    def settings(self, analysis: str | None = None) -> list[Setting]:
        """Those that ask for an analysis, or all of them."""
        return [setting for setting, names in self._requested.items() if analysis in (None, *names)]

    @cached_property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(setting.task for setting in self._requested))

    def stage(self, name: str) -> Stage:
        require(f"rule {name}", "stage", name, self._stages, " Mark its plan with `@stage`.")
        return self._stages[name]

    @cached_property
    def _stages(self) -> dict[str, Stage]:
        plans = (self.core, *self.analyses.values())
        return {name: stage for plan in plans for name, stage in plan.stages().items()}

    @cached_property
    def families(self) -> dict[str, Analysis]:
        """The families of tables that this study has, each with its analysis."""
        return {family: plan for plan in self.analyses.values() for family in plan.table_inputs()}

    @cached_property
    def tables(self) -> list[str]:
        return [name for family, plan in self.families.items() for name in plan.tables[family]]

    @cached_property
    def results(self) -> list[str]:
        """The names that `load_results` gives."""
        return self.tables + [n for plan in self.analyses.values() for n in plan.other_results()]

    @cached_property
    def fitted(self) -> Fitted:
        """What `predict` can apply."""
        found: Fitted = defaultdict(dict)
        for plan in self.analyses.values():
            for setting in plan.settings:
                found[str(setting)] |= plan.fitted(setting)
        return {setting: methods for setting, methods in found.items() if methods}

    @cached_property
    def everything(self) -> list[str]:
        """The files of a finished study: its report, and all that `predict` needs."""
        return [f"{self.folder}/report.html"] + [
            f"{self.folder}/settings/{setting}/{name}"
            for setting, methods in self.fitted.items()
            for names in methods.values()
            for name in names
        ]

    @cached_property
    def captions(self) -> dict[str, str]:
        """Those of every table that any study can have."""
        families = (family for plan in self.analyses.values() for family in plan.tables.values())
        return {name: caption for family in families for name, caption in family.items()}

    @cached_property
    def targets(self) -> Files:
        found: Files = defaultdict(list)
        for plan in (self.core, *self.analyses.values()):
            for name, files in plan.targets().items():
                found[name] += files
        return dict(found)

    def paths(self, settings: Iterable[Setting], *names: str) -> list[str]:
        """The files of these names in each setting's folder."""
        return [f"{self.folder}/settings/{one}/{name}" for one in settings for name in names]

    def examples(self, task: str) -> str:
        return f"{self.folder}/tasks/{task}/examples.parquet"

    def record(self, model: str) -> str:
        """The file that says where a model was fetched to."""
        return f"{self.folder}/models/{model.removesuffix(RANDOM)}.json"

    def corpus_folders(self, tasks: Iterable[str] = (), domains: Iterable[str] = ()) -> list[str]:
        return [f"{self.folder}/corpora/{corpus}" for corpus in self.corpora(tasks, domains)]

    def is_standard(self, setting: Setting) -> bool:
        """Whether a setting is one of the papers': a public task and model, at its last layer."""
        task, model, layer = setting
        if task in self.config.tasks or model in self.config.models or task not in TASKS:
            return False
        return bool(TASKS[task].corpus) and layer == self.shape(model).depth

    def task(self, name: str) -> TaskSpec:
        return self.config.tasks.get(name, TaskSpec())

    def unit(self, task: str) -> str:
        """What one example of a text task is, such as a token or a sentence."""
        spec = self.task(task)
        return spec.task_unit if spec.train else TASKS[task].unit if task in TASKS else "sentence"

    def is_ready(self, name: str) -> bool:
        spec = self.task(name)
        return spec.file_format == "vectors" if spec.train else name == DIGITS

    def has_test(self, name: str) -> bool:
        spec = self.task(name)
        return bool(spec.test or spec.tests or spec.columns.split or spec.test_fraction)

    def is_sampled(self, name: str) -> bool:
        """Whether the seed can change which examples a task has, or how they are split."""
        spec = self.task(name)
        if spec.max_train or spec.max_test:
            return True
        if spec.train:
            return not spec.test and spec.test_fraction > 0
        return name not in TASKS or "test" not in TASKS[name].splits

    def has_further_tests(self, name: str) -> bool:
        spec = self.task(name)
        is_listed = not spec.train and name in TASKS and set(TASKS[name].splits) - {"train", "test"}
        return bool(spec.tests or is_listed)

    def domain_of(self, task: str) -> str | None:
        """The ambiguity domain that a task is made from, if any."""
        is_domain = task.startswith(DOMAIN_TASK) and not self.task(task).train
        return task.removeprefix(DOMAIN_TASK) if is_domain else None

    def domain(self, name: str | None) -> DomainSpec | None:
        return self.config.domains.get(name or "")

    def corpora(self, tasks: Iterable[str] = (), domains: Iterable[str] = ()) -> list[str]:
        """The public corpora that these tasks and domains are read from."""
        found: list[str | None] = []
        for name in tasks:
            if domain := self.domain_of(name):
                found += self.corpora(domains=[domain])
            elif name in TASKS and not self.task(name).train:
                found.append(TASKS[name].corpus)
        for name in domains:
            found += () if self.domain(name) else DOMAINS[name].corpora
        return sorted({corpus for corpus in found if corpus})

    def files(self, tasks: Iterable[str] = (), domains: Iterable[str] = ()) -> list[str]:
        """The user's files that these tasks and domains are read from."""
        tasks = list(tasks)
        specs = [*map(self.task, tasks), *map(self.domain, [*map(self.domain_of, tasks), *domains])]
        return list(dict.fromkeys(path for spec in specs if spec for path in spec.files))

    @cached_property
    def models(self) -> list[str]:
        used = [setting.model for setting in self._requested]
        used += [model for plan in self.analyses.values() for model in plan.models()]
        return sorted({name.removesuffix(RANDOM) for name in used} - {READY})

    def model(self, name: str) -> ModelSpec:
        name = name.removesuffix(RANDOM)
        own = self.config.models.get(name, {})
        with at(f"models.{name}"):
            return parse(ModelSpec, {**({} if "source" in own else MODELS.get(name, {})), **own})

    def shape(self, name: str) -> Shape:
        name = name.removesuffix(RANDOM)
        if name not in self._shapes:
            self._shapes[name] = model_shape(self.model(name))
        return self._shapes[name]

    def forward_pass(self, task: str, model: str, layer: int) -> list[int]:
        """The layers that are extracted together with this one.

        Those are the config's layers, less any that an earlier pass has stored. A stored layer
        stays with its pass, so that adding a layer leaves the others and their results alone. The
        config cannot say which are stored, so this alone of the graph depends on the results.
        """
        with at(f"{task}/{model}"):
            select_layers(layer, self.shape(model).depth)
        wanted = set(self._layers.get((task, model), ()))
        for folder in sorted(Path(self.folder, "passes", task, model).glob("[0-9]*")):
            stored = [int(number) for number in folder.name.split("_")]
            if layer in stored:
                return stored
            wanted -= set(stored)
        # A user may have deleted a pass, and kept the layers that were linked from it.
        linked = Path(self.folder, "settings", task, model)
        kept = {number for number in wanted if (linked / str(number) / "vectors.npy").exists()}
        wanted = kept if layer in kept else wanted - kept
        return sorted(wanted) if layer in wanted else [layer]

    def layers_by_task(self, model: str) -> dict[str, list[int]]:
        """The layers that each task wants of this model."""
        return {t: sorted(set(own)) for (t, name), own in self._layers.items() if name == model}

    @cached_property
    def _layers(self) -> dict[tuple[str, str], list[int]]:
        found = defaultdict(list)
        others = (s for plan in self.analyses.values() for s in plan.other_settings())
        for task, model, layer in (*self._requested, *others):
            found[task, model].append(layer)
        return found

    def _expand(self, place: str, block: Block) -> Iterator[Setting]:
        for task in block.tasks:
            require(f"{place}.tasks", "task", task, self._task_names)
            if self.is_ready(task):
                yield from (Setting(task, READY, n) for n in self._ready_layers(place, block, task))
                continue
            if not block.models:
                raise InputError(f"{place}.models: task {task!r} is text, so name a model for it.")
            for model in block.models:
                self.require_model(f"{place}.models", model)
                with at(f"{place}.layers, for {model}"):
                    layers = select_layers(block.layers, self.shape(model).depth)
                yield from (Setting(task, model, layer) for layer in layers)

    def _ready_layers(self, place: str, block: Block, task: str) -> list[int]:
        """All of them by default. With no layer axis, that is 0, whatever the block says."""
        with at(f"tasks.{task}"):
            depth = ready_depth(self.task(task), self.folder)
        is_chosen = depth and "layers" in block.model_fields_set
        with at(f"{place}.layers, for {task}"):
            return select_layers(block.layers if is_chosen else "all", depth)

    @cached_property
    def _task_names(self) -> list[str]:
        own = [name for name, spec in self.config.tasks.items() if spec.train]
        domains = [DOMAIN_TASK + name for name in (*self.config.domains, *DOMAINS)]
        return [*own, *TASKS, DIGITS, *domains]

    def require_model(self, place: str, name: str) -> None:
        hint = " Give any other model a name under `models`, with its id or folder as `source`."
        require(place, "model", name, [*self.config.models, *MODELS], hint)
        with at(f"models.{name}"):
            self.shape(name)

    def _check_definitions(self) -> None:
        config = self.config
        if READY in config.models:
            raise InputError(f"models.{READY}: ready vectors have that name. Choose another.")
        for name in config.models:
            self.model(name)
        hint = " Give a task of your own a `train` file."
        for name in config.tasks:
            require("tasks", "task", name, self._task_names, hint)
        for section in ("tasks", "domains"):
            for name, spec in getattr(config, section).items():
                for path in spec.files:
                    require_file(f"{section}.{name}", path)

    def _check_analyses(self) -> None:
        for plan in self.analyses.values():
            plan.check()
            for task in dict.fromkeys(setting.task for setting in plan.settings):
                if plan.needs_test and not self.has_test(task):
                    raise InputError(
                        f"tasks.{task}: the analysis `{plan.name}` needs test examples. Give "
                        "`test`, or a `test_fraction` above 0."
                    )
        if not (self.tasks or self.models):
            raise InputError("the study is empty. List `settings` or `ambiguity.domains`.")
