"""What an analysis declares, so that the workflow and the report need to know none by name.

An analysis is a folder in `metaprobe.analyses`, laid out as docs/architecture.md describes. Its
`__init__.py` defines a subclass of `Analysis` called `Plan`. Snakemake imports that module to build
the graph, so it must import nothing slow, such as torch, numba or pandas.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self, cast

from metaprobe.foundation.places import Place
from metaprobe.foundation.schema import Section, changed
from metaprobe.foundation.settings import Setting
from metaprobe.freshness.stored_study import Fitted
from metaprobe.pipeline.resources import CUDA, NUMBA, TORCH, Work
from metaprobe.pipeline.subjects import Subjects

Files = dict[str, list[str]]  # paths, by their role or their target's name
TABLES_VERSION = 9
TABLE_SUFFIXES = (".tsv", ".tex", ".parquet")


class JobPlan(NamedTuple):
    """What is known of a job before it runs.

    Attributes
    ----------
    parameters : everything that can change the job's result, and nothing else. The job runs
        again when they change, so devices, threads and limits stay out.
    work : an estimate, from which the job's threads, memory and runtime follow.
    """

    parameters: Mapping[str, Any] = {}
    work: Work = Work()


class Stage(NamedTuple):
    """One rule's step of work.

    Attributes
    ----------
    function : the function that does the work on a `Job`, as "module:name".
    version : Snakemake cannot see a change in the library, so raise this when the results change.
        If only some results of a costly stage change, add a check to `migrations` instead.
    planner : takes a job's wildcards as keyword arguments, with `model` and `layer` as one `place`.
    """

    function: str
    version: int
    planner: Callable[..., JobPlan]

    def plan(self, wildcards: Mapping[str, str]) -> JobPlan:
        others = {
            name: value for name, value in wildcards.items() if name not in ("model", "layer")
        }
        place = {"place": place_in(wildcards)} if "model" in wildcards else {}
        return self.planner(**others, **place)


def place_in(wildcards: Mapping[str, str]) -> Place:
    """The place that a job's paths name. It has no layer if they name none."""
    layer = int(wildcards["layer"]) if "layer" in wildcards else None
    return Place.from_folder(wildcards["model"], layer)


def stage(version: int, module: str = "jobs") -> Callable[[Any], Any]:
    """Mark a method as the plan of the stage, and the rule, that has its name.

    The work is done by the function of the same name in the analysis's `module`.
    """

    def mark(method: Any) -> Any:
        method.version, method.module = version, module
        return method

    return mark


class Analysis:
    """One analysis's part in one study.

    Attributes
    ----------
    name : that of its folder.
    sections : its top-level keys in the config, with their schemas.
    tables : its families of tables, and each table's caption. A family is made by one job, which
        calls the function of the family's name in the analysis's `tables` module.
    per_setting : whether a block of `settings` may list it under `analyses`.
    needs_test : whether its tasks must have test examples.
    needs_classes : whether each of their examples must have one label.
    needs_pairs : whether its tasks are pairs of texts, which no other analysis takes.
    needs_vectors : whether it reads the settings' stored vectors.
    options : its own section of the config, which is the one that has its name.
    settings : the settings that ask for it.
    plans : those of all the study's analyses.
    """

    name: ClassVar[str]
    sections: ClassVar[dict[str, type[Section]]] = {}
    tables: ClassVar[dict[str, dict[str, str]]] = {}
    per_setting: ClassVar[bool] = False
    needs_test: ClassVar[bool] = False
    needs_classes: ClassVar[bool] = True
    needs_pairs: ClassVar[bool] = False
    needs_vectors: ClassVar[bool] = True
    jobs_package: ClassVar[str] = ""  # if its jobs are not in its own folder

    def __init_subclass__(cls) -> None:
        cls.name = cls.__module__.rpartition(".")[2]

    def __init__(self, study: Subjects, plans: "Plans") -> None:
        self.study, self.plans, self.seed = study, plans, study.config.seed
        self.options: Any = getattr(study.config, self.name, None)
        self.settings: list[Setting] = study.settings(self.name)
        self.torch_mb = TORCH + CUDA if study.may_use_gpus else TORCH

    @classmethod
    def among(cls, plans: "Plans") -> Self:
        return cast(Self, plans[cls.name])

    @classmethod
    def implied(cls, config: Any) -> tuple[str, ...]:
        """The analyses that its settings get too."""
        return ()

    def check(self) -> None:
        """Raise an `InputError` if the config asks for something that cannot be done."""

    def table_inputs(self) -> dict[str, Files]:
        """The files that each family is made from, for the families that this study has."""
        return {}

    def targets(self) -> Files:
        """The files behind each named target. Several analyses may add to one target.

        By default, each family of tables is a target.
        """
        return {family: self.table_files(*names) for family, names in self.tables.items()}

    def noted_results(self) -> dict[str, str]:
        """The files whose notes go in the table of warnings, each with the place to name there."""
        return {}

    def report_inputs(self) -> Files:
        """The settings' own tables that its section of the report shows, by their kind."""
        return {}

    def subject(self) -> str:
        """What it studies besides the settings, as a clause that follows "This study asks"."""
        return ""

    def other_results(self) -> list[str]:
        """The names that `load_results` gives its results, besides its tables."""
        return []

    def fitted(self, setting: Setting) -> dict[str, list[str]]:
        """The methods that it gives `predict`, each with its files in the setting's folder."""
        return {}

    def models(self) -> list[str]:
        """The models that it uses besides those of the settings."""
        return []

    def other_settings(self) -> list[Setting]:
        """The vectors that it needs besides its settings', so that their layers share a pass."""
        return []

    def plan_tables(self, family: str) -> JobPlan:
        """The plan of the job that makes a family. It is run again when `options` change."""
        settings = self.study.settings()
        standard = [setting.path for setting in settings if self.study.is_standard(setting)]
        parameters = {"family": family, "standard": standard, "seed": self.seed}
        parameters["options"] = changed(self.options)
        return JobPlan(parameters, Work(2 * NUMBA + 20 * len(settings), 1e11))

    def paths(self, *names: str) -> list[str]:
        """The files of these names in each of its settings' folders."""
        return self.study.paths(self.settings, *names)

    def noted(self, *names: str) -> dict[str, str]:
        """Those files as `noted_results`."""
        return {path: str(s) for s in self.settings for path in self.study.paths([s], *names)}

    def table_files(self, *names: str, suffixes: Iterable[str] = TABLE_SUFFIXES) -> list[str]:
        """The files of those of these tables that the study has."""
        made = [name for name in names if name in self.plans.tables]
        return [f"{self.study.folder}/tables/{name}{end}" for name in made for end in suffixes]

    def stages(self) -> dict[str, Stage]:
        package = self.jobs_package or self.__module__
        found = {
            name: Stage(f"{package}.{method.module}:{name}", method.version, getattr(self, name))
            for name, method in vars(type(self)).items()
            if hasattr(method, "version")
        }
        tabulate = "metaprobe.pipeline.stages.reporting:tabulate"
        return found | {
            f"tabulate_{family}": Stage(tabulate, TABLES_VERSION, partial(self.plan_tables, family))
            for family in self.tables
        }


class Plans(dict[str, Analysis]):
    """A study's analyses by name, and what they make together."""

    @cached_property
    def embedded(self) -> list[Setting]:
        """The settings whose vectors are stored."""
        wanted = {s for plan in self.values() if plan.needs_vectors for s in plan.settings}
        return [s for s in next(iter(self.values())).study.settings() if s in wanted]

    @cached_property
    def families(self) -> dict[str, Analysis]:
        """The families of tables that this study has, each with its analysis."""
        return {family: plan for plan in self.values() for family in plan.table_inputs()}

    @cached_property
    def tables(self) -> list[str]:
        return [name for family, plan in self.families.items() for name in plan.tables[family]]

    @cached_property
    def results(self) -> list[str]:
        """The names that `load_results` gives."""
        return self.tables + [name for plan in self.values() for name in plan.other_results()]

    @cached_property
    def captions(self) -> dict[str, str]:
        """Those of every table that any study can have."""
        families = (family for plan in self.values() for family in plan.tables.values())
        return {name: caption for family in families for name, caption in family.items()}

    @cached_property
    def fitted(self) -> Fitted:
        """What `predict` can apply."""
        found: Fitted = defaultdict(dict)
        for plan in self.values():
            for setting in plan.settings:
                found[setting.path] |= plan.fitted(setting)
        return {setting: methods for setting, methods in found.items() if methods}
