"""A validated study: its settings, and the tasks, models and shards that they need."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from metaprobe.artefacts import load_record
from metaprobe.data.catalogue import DIGITS, DOMAIN_TASK, DOMAINS, TASKS
from metaprobe.data.spec import DomainSpec, TaskSpec
from metaprobe.encoders.files import model_shape, pools_start_token
from metaprobe.encoders.spec import MODELS, ModelSpec, Shape, select_layers
from metaprobe.errors import InputError, suggest
from metaprobe.models.grid import Member, split_into_shards
from metaprobe.models.metaprobe.optimisation import weights_path
from metaprobe.pipeline.config import Block, Config
from metaprobe.schema import parse

READY = "vectors"  # stands in for the model of a task with ready vectors; its one layer is 0
RANDOM = "+random"  # after a model's name: the same architecture, untrained


class Setting(NamedTuple):
    task: str
    model: str
    layer: int

    def __str__(self) -> str:
        return f"{self.task}/{self.model}/{self.layer}"


class Study:
    """Building one checks the whole config, so that no job starts under a wrong one."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.config = config = parse(Config, dict(given))
        self.folder = f"results/{config.study}"
        self._shapes: dict[str, Shape] = {}
        self._check_definitions()
        self.analyses: dict[Setting, set[str]] = {}
        self.groups: dict[Setting, str] = {}
        for number, block in enumerate(config.settings):
            for setting in self._expand(f"settings.{number}", block):
                implied = {"geometry"} if "metaprobe" in block.analyses else set()
                self.analyses.setdefault(setting, set()).update(block.analyses, implied)
                if block.group and self.groups.setdefault(setting, block.group) != block.group:
                    raise InputError(f"settings.{number}: {setting} is in both groups. Choose one.")
        self._check_analyses()

    def settings(self, analysis: str | None = None, group: str | None = None) -> list[Setting]:
        return [
            setting
            for setting, analyses in self.analyses.items()
            if analysis in (None, *analyses) and group in (None, self.groups.get(setting))
        ]

    @cached_property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(setting.task for setting in self.analyses))

    @cached_property
    def trained(self) -> list[Setting]:
        """The settings that get an ensemble."""
        return self.settings("metaprobe") if self.config.metaprobe.trains else []

    @cached_property
    def sources(self) -> list[Setting]:
        """The settings that transferred weights learn from."""
        return self.settings("metaprobe", "train") if self.trained else []

    @cached_property
    def targets(self) -> list[Setting]:
        """The settings that transferred weights are tested on."""
        return self.settings("metaprobe", "test") if self.sources else []

    @cached_property
    def low_data(self) -> list[Setting]:
        return [setting for setting in self.targets if setting.task in self.config.low_data.tasks]

    @property
    def given_weights(self) -> list[str]:
        weights = self.config.metaprobe.weights
        return [] if weights is None else [str(weights_path(weights))]

    @property
    def n_points(self) -> int:
        return self.config.metaprobe.points if self.config.metaprobe.trains else 0

    @property
    def feature_shards(self) -> int:
        return self.config.metaprobe.shards or max(1, -(-self.n_points // 5000))

    @cached_property
    def ensemble_shards(self) -> list[list[Member]]:
        members = self.config.ensemble.members()
        default = min(8, -(-len(members) // 12))
        return split_into_shards(members, self.config.ensemble.shards or default)

    def task(self, name: str) -> TaskSpec:
        return self.config.tasks.get(name, TaskSpec())

    def unit(self, task: str) -> str:
        """What one example of a text task is, such as a token or a sentence."""
        spec = self.task(task)
        return spec.task_unit if spec.train else TASKS[task].unit if task in TASKS else "sentence"

    def is_ready(self, name: str) -> bool:
        spec = self.task(name)
        return spec.file_format == "vectors" if spec.train else name == DIGITS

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
        found = []
        for name in tasks:
            if domain := self.domain_of(name):
                found += self.files(domains=[domain])
            found += self.task(name).files
        for name in domains:
            found += spec.files if (spec := self.domain(name)) else []
        return found

    @cached_property
    def models(self) -> list[str]:
        used = [setting.model for setting in self.analyses] + self.ambiguity_models
        return sorted({name.removesuffix(RANDOM) for name in used} - {READY})

    @cached_property
    def ambiguity_models(self) -> list[str]:
        ambiguity = self.config.ambiguity
        suffixes = ["", RANDOM] if ambiguity.random_model else [""]
        return [name + end for name in ambiguity.models for end in suffixes if ambiguity.domains]

    def model(self, name: str) -> ModelSpec:
        name = name.removesuffix(RANDOM)
        own = self.config.models.get(name, {})
        with _at(f"models.{name}"):
            return parse(ModelSpec, {**({} if "source" in own else MODELS.get(name, {})), **own})

    def shape(self, name: str) -> Shape:
        name = name.removesuffix(RANDOM)
        if name not in self._shapes:
            self._shapes[name] = model_shape(self.model(name))
        return self._shapes[name]

    def ambiguity_layers(self, model: str) -> list[int]:
        with _at(f"ambiguity.layers, for {model}"):
            return select_layers(self.config.ambiguity.layers, self.shape(model).depth)

    def forward_pass(self, task: str, model: str, layer: int) -> list[int]:
        """The layers that are extracted together with this one.

        Layers that an earlier pass stored stay with it, so that asking for a new one leaves them,
        and all that was computed from them, alone. All the new ones share one pass.
        """
        with _at(f"{task}/{model}"):
            select_layers(layer, self.shape(model).depth)
        wanted = {
            setting.layer
            for setting in self.settings("controls" if model.endswith(RANDOM) else None)
            if setting[:2] == (task, model.removesuffix(RANDOM))
        }
        for folder in sorted(Path(self.folder, "passes", task, model).glob("[0-9]*")):
            stored = [int(number) for number in folder.name.split("_")]
            if layer in stored:
                return stored
            wanted -= set(stored)
        return sorted(wanted) if layer in wanted else [layer]

    def _expand(self, place: str, block: Block) -> Iterator[Setting]:
        for task in block.tasks:
            _require(f"{place}.tasks", "task", task, self._task_names)
            if self.is_ready(task):
                yield Setting(task, READY, 0)
                continue
            if not block.models:
                raise InputError(f"{place}.models: task {task!r} is text, so name a model for it.")
            for model in block.models:
                self._require_model(f"{place}.models", model)
                with _at(f"{place}.layers, for {model}"):
                    layers = select_layers(block.layers, self.shape(model).depth)
                yield from (Setting(task, model, layer) for layer in layers)

    @cached_property
    def _task_names(self) -> list[str]:
        own = [name for name, spec in self.config.tasks.items() if spec.train]
        domains = [DOMAIN_TASK + name for name in (*self.config.domains, *DOMAINS)]
        return [*own, *TASKS, DIGITS, *domains]

    def _require_model(self, place: str, name: str) -> None:
        hint = " Give any other model a name under `models`, with its id or folder as `source`."
        _require(place, "model", name, [*self.config.models, *MODELS], hint)
        with _at(f"models.{name}"):
            self.shape(name)

    def _check_definitions(self) -> None:
        config = self.config
        if READY in config.models:
            raise InputError(
                f"models.{READY}: that name is kept for ready vectors. Choose another."
            )
        for name in config.models:
            self.model(name)
        files = [("metaprobe.weights", path) for path in self.given_weights]
        for name, spec in config.tasks.items():
            _require(
                "tasks", "task", name, self._task_names, " Give a task of your own a `train` file."
            )
            files += [(f"tasks.{name}", path) for path in spec.files]
        for name, domain in config.domains.items():
            files += [(f"domains.{name}", path) for path in domain.files]
        for place, path in files:
            if not Path(path).is_file():
                raise InputError(f"{place}: there is no file {path} (seen from {Path.cwd()}).")

    def _has_one_vector(self, setting: Setting) -> bool:
        if setting.layer > 0 or setting.model == READY:
            return False
        return self.unit(setting.task) == "sentence" and pools_start_token(
            self.model(setting.model)
        )

    def _check_analyses(self) -> None:
        config = self.config
        if not (self.analyses or config.ambiguity.domains):
            raise InputError(
                "settings: the study is empty. List `settings` or `ambiguity.domains`."
            )
        for setting, analyses in self.analyses.items():
            spec = self.task(setting.task)
            if analyses != {"geometry"} and not spec.test and spec.test_fraction == 0:
                raise InputError(
                    f"tasks.{setting.task}: only `analyses: [geometry]` works without test "
                    "examples. Give `test`, or a `test_fraction` above 0."
                )
        if not (config.metaprobe.trains or config.metaprobe.weights):
            raise InputError(
                "metaprobe.train: with no training, give `weights`, such as universal."
            )
        if self.trained and self.settings("metaprobe", "test") and not self.sources:
            raise InputError("settings: a test group needs settings with `group: train` too.")
        for path in self.given_weights:
            with _at("metaprobe.weights"):
                k = load_record(path, "weights")[0]["k"]
            if k != config.metaprobe.k:
                raise InputError(f"metaprobe.k: the given weights look at {k} clusters. Set it so.")
        for setting in filter(self._has_one_vector, self.settings("metaprobe")):
            raise InputError(
                f"{setting}: at layer 0 an encoder's first token is the same for every sentence, "
                "which leaves MetaProbe nothing to learn. Start `layers` at 1, or set the model's "
                "`sentence_pooling` to mean or last."
            )
        if config.low_data.tasks and not config.metaprobe.trains:
            raise InputError("low_data: it tests transferred weights. Set `metaprobe.train: true`.")
        for task in config.low_data.tasks:
            hint = " The low-data test takes tasks of the test group."
            _require("low_data.tasks", "test task", task, [s.task for s in self.targets], hint)
        for name in config.ambiguity.domains:
            _require("ambiguity.domains", "domain", name, [*config.domains, *DOMAINS])
        for model in config.ambiguity.models if config.ambiguity.domains else ():
            self._require_model("ambiguity.models", model)
            self.ambiguity_layers(model)


def _require(place: str, kind: str, name: str, choices: list[str], hint: str = "") -> None:
    if name not in choices:
        raise InputError(
            f"{place}: unknown {kind} {name!r}. {suggest(name, dict.fromkeys(choices))}{hint}"
        )


@contextmanager
def _at(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if str(error).startswith(place):
            raise
        raise InputError(f"{place}: {error}") from None
