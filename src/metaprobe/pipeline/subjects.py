"""What a study's config names: its settings, and their tasks, models and files."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from metaprobe.data.catalogue import DIGITS, DOMAIN_TASK, DOMAINS, TASKS, is_paired
from metaprobe.data.domain_spec import DomainSpec
from metaprobe.data.prompts import AnswersByLabel
from metaprobe.data.readers import vectors
from metaprobe.data.spec import TaskSpec
from metaprobe.encoders.shapes import model_shape
from metaprobe.encoders.spec import MODELS, ModelSpec, Shape, last_layer, select_layers
from metaprobe.foundation.digests import file_identity, remembered
from metaprobe.foundation.errors import InputError, at, require, require_file
from metaprobe.foundation.places import READY, Place
from metaprobe.foundation.schema import changed, parse
from metaprobe.foundation.settings import Setting, by_layer
from metaprobe.pipeline.config import Block


class Subjects:
    """`analyses_of` gives the analyses that a block of `settings` asks for, or implies."""

    def __init__(
        self, config: Any, analyses_of: Callable[[Block], list[str]], may_use_gpus: bool
    ) -> None:
        self.config, self.may_use_gpus = config, may_use_gpus
        self.folder = f"results/{config.study}"
        self._shapes: dict[str, Shape] = {}
        self._check_definitions()
        self._requested: dict[Setting, set[str]] = {}
        self.groups: dict[Setting, str] = {}
        for number, block in enumerate(self.config.settings):
            for setting in self._expand(f"settings.{number}", block):
                self._requested.setdefault(setting, set()).update(analyses_of(block))
                if block.group and self.groups.setdefault(setting, block.group) != block.group:
                    raise InputError(f"settings.{number}: {setting} is in both groups. Choose one.")
        self._requested = {one: self._requested[one] for one in by_layer(self._requested)}

    def settings(self, analysis: str | None = None) -> list[Setting]:
        """Those that ask for an analysis, or all of them."""
        return [setting for setting, names in self._requested.items() if analysis in (None, *names)]

    @cached_property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(setting.task for setting in self._requested))

    def paths(self, settings: Iterable[Setting], *names: str) -> list[str]:
        """The files of these names in each setting's folder."""
        return [f"{self.folder}/settings/{one.path}/{name}" for one in settings for name in names]

    def examples(self, task: str) -> str:
        return f"{self.folder}/tasks/{task}/examples.parquet"

    def record(self, model: str) -> str:
        """The file that says where a model was fetched to."""
        return f"{self.folder}/models/{model}.json"

    def corpus_folders(self, tasks: Iterable[str] = (), domains: Iterable[str] = ()) -> list[str]:
        return [f"{self.folder}/corpora/{corpus}" for corpus in self.corpora(tasks, domains)]

    def is_standard(self, setting: Setting) -> bool:
        """Whether a setting is one of the papers': a public task and model, at its last layer."""
        task, model, layer = setting.task, setting.model, setting.layer
        if task in self.config.tasks or model in self.config.models or task not in TASKS:
            return False
        return (
            bool(TASKS[task].corpus)
            and setting.site == "residual"
            and layer == self.shape(model).depth
        )

    def task(self, name: str) -> TaskSpec:
        return self.config.tasks.get(name, TaskSpec())

    def unit(self, task: str) -> str:
        """What one example of a text task is, such as a token or a sentence."""
        spec = self.task(task)
        return spec.task_unit if spec.train else TASKS[task].unit if task in TASKS else "sentence"

    def target(self, task: str) -> str:
        spec = self.task(task)
        is_listed = not spec.train and task in TASKS and TASKS[task].columns
        return "continuous" if is_listed else spec.target or "classes"

    def answers(self, task: str) -> AnswersByLabel | None:
        spec = self.task(task)
        listed = dict(TASKS[task].answers) if task in TASKS and not spec.train else None
        return spec.answers or listed or None

    def is_paired(self, name: str) -> bool:
        return is_paired(name, self.task(name))

    def is_ready(self, name: str) -> bool:
        spec = self.task(name)
        return spec.file_format == "vectors" if spec.train else name == DIGITS

    def has_test(self, name: str) -> bool:
        spec = self.task(name)
        return bool(spec.test or spec.tests or spec.columns.split or spec.test_fraction)

    def is_sampled(self, name: str) -> bool:
        """Whether the seed can change which examples a task has, or how they are split."""
        spec = self.task(name)
        if self.is_paired(name):
            return False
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

    def model(self, name: str) -> ModelSpec:
        own = self.config.models.get(name, {})
        with at(f"models.{name}"):
            return parse(ModelSpec, {**({} if "source" in own else MODELS.get(name, {})), **own})

    def shape(self, name: str) -> Shape:
        if name not in self._shapes:
            self._shapes[name] = model_shape(self.model(name))
        return self._shapes[name]

    def last_layer(self, place: Place) -> int:
        """The last layer of the model at this site."""
        return last_layer(self.shape(place.model).depth, place.site)

    def _expand(self, key: str, block: Block) -> Iterator[Setting]:
        for task in block.tasks:
            require(f"{key}.tasks", "task", task, self._task_names)
            if self.is_ready(task):
                yield from (
                    Setting(task, Place(READY, layer=n))
                    for n in self._ready_layers(key, block, task)
                )
                continue
            if not block.models:
                raise InputError(f"{key}.models: task {task!r} is text, so name a model for it.")
            for model in block.models:
                self.require_model(f"{key}.models", model)
                for site in (Place(model, kind) for kind in block.sites):
                    with at(f"{key}.layers, for {site.model_title}"):
                        layers = select_layers(block.layers, self.last_layer(site))
                    yield from (Setting(task, site._replace(layer=layer)) for layer in layers)

    def _ready_layers(self, key: str, block: Block, task: str) -> list[int]:
        """All of them by default. With no layer axis, that is 0, whatever the block says."""
        spec = self.task(task)
        with at(f"tasks.{task}"):  # it is remembered, since each job on a cluster builds the graph
            identity = [changed(spec), *map(file_identity, spec.files)]
            depth = remembered(self.folder, identity, _read_depth, spec) if spec.train else 0
        is_chosen = depth and "layers" in block.model_fields_set
        with at(f"{key}.layers, for {task}"):
            return select_layers(block.layers if is_chosen else "all", depth)

    @cached_property
    def _task_names(self) -> list[str]:
        own = [name for name, spec in self.config.tasks.items() if spec.train]
        domains = [DOMAIN_TASK + name for name in (*self.config.domains, *DOMAINS)]
        return [*own, *TASKS, DIGITS, *domains]

    def require_model(self, key: str, name: str) -> None:
        hint = " Give any other model a name under `models`, with its id or folder as `source`."
        require(key, "model", name, [*self.config.models, *MODELS], hint)
        with at(f"models.{name}"):
            self.shape(name)

    def _check_definitions(self) -> None:
        config = self.config
        if READY in config.models:
            raise InputError(f"models.{READY}: ready vectors have that name. Choose another.")
        for name in config.models:
            self.model(name)
        hint = " Give a task of your own a `train` file."
        for name, spec in config.tasks.items():
            require("tasks", "task", name, self._task_names, hint)
            if self.is_paired(name) and (unused := spec.keys_unused_by_pairs):
                raise InputError(f"tasks.{name}: pairs have no use for `{unused[0]}`. Remove it.")
        for section in ("tasks", "domains"):
            for name, spec in getattr(config, section).items():
                for path in spec.files:
                    require_file(f"{section}.{name}", path)
        for name, spec in config.tasks.items():
            for path in map(Path, spec.corrections):
                if path.resolve().is_relative_to(Path(self.folder).resolve()):
                    raise InputError(
                        f"tasks.{name}.corrections: {path} is among the study's results, where a "
                        "run would replace it. Move it out of there."
                    )


def _read_depth(spec: TaskSpec) -> int:
    if Path(spec.path).suffix.lower() not in (".pt", ".pth", ".safetensors"):
        return vectors.last_layer(spec)
    from loky import ProcessPoolExecutor

    with ProcessPoolExecutor(1) as elsewhere:  # these need torch, which Snakemake should not load
        return elsewhere.submit(vectors.last_layer, spec).result()
