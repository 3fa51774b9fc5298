"""Probing for sentence ambiguity, within each domain and from each to the others."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from metaprobe.data.catalogue import DOMAINS
from metaprobe.encoders.spec import Layers, select_layers
from metaprobe.foundation.errors import at, require
from metaprobe.foundation.places import Place
from metaprobe.foundation.schema import Names, Section, changed, one_or_more
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.core_plan import plan_embedding
from metaprobe.pipeline.resources import NUMBA, Size, Work, stored_size
from metaprobe.report.wording import listing


class Options(Section):
    domains: Names = []
    models: Names = Field(default=["bert", "gpt2"], min_length=1)
    layers: Layers = "all"
    poolings: Annotated[list[Literal["mean", "sum", "product", "max"]], one_or_more] = Field(
        default=["mean", "sum", "product"], min_length=1
    )
    folds: int = Field(default=5, ge=2, le=10)
    repeats: PositiveInt = 3
    random_model: bool = True


class Plan(Analysis):
    options: Options
    sections = {"ambiguity": Options}
    tables = {
        "ambiguity": {
            "ambiguity_verdicts": "Each domain's probe, with pooling and layer chosen on "
            "validation data, against the baselines. The verdict is by AUROC.",
            "ambiguity_scores": "Balanced accuracy and AUROC for every training and test domain, "
            "with 95% intervals and the baselines' accuracy.",
            "ambiguity_transfer": "Mean accuracy on the other domains, by layer.",
            "ambiguity_audit": "Sentences removed from each domain. Shared ones are removed from "
            "its test set when the other domain trains the probe.",
        },
    }

    def path(self, name: str) -> str:
        return f"{self.study.folder}/ambiguity/{name}"

    def models(self) -> list[str]:
        return self.options.models if self.options.domains else []

    def log_odds(self, place: Place) -> list[str]:
        poolings = self.options.poolings
        return [self.path(f"probes/{place.folder}/{name}.safetensors") for name in poolings]

    @property
    def probed(self) -> list[Place]:
        """Each model, and after it its untrained twin if that is wanted."""
        twins = [False, True] if self.options.random_model else [False]
        return [Place(model, untrained=twin) for model in self.models() for twin in twins]

    def layers(self, model: str) -> list[int]:
        with at(f"ambiguity.layers, for {model}"):
            return select_layers(self.options.layers, self.study.shape(model).depth)

    def check(self) -> None:
        for name in self.options.domains:
            require("ambiguity.domains", "domain", name, [*self.study.config.domains, *DOMAINS])
        for model in self.options.models if self.options.domains else ():
            self.study.require_model("ambiguity.models", model)
            self.layers(model)

    @stage(version=1)
    def read_domains(self) -> JobPlan:
        domains = {name: changed(self.study.domain(name)) for name in self.options.domains}
        return JobPlan({"seed": self.seed, "domains": domains}, Work(NUMBA))

    @stage(version=1, module="probe_jobs")
    def embed_domains(self, place: Place) -> JobPlan:
        depth, width = self.study.shape(place.model)
        parameters, work = plan_embedding(self, place, self._size(width), 3 * (depth + 1))
        chosen = {"layers": self.layers(place.model), "poolings": self.options.poolings}
        return JobPlan({**parameters, **chosen}, work)

    @stage(version=3, module="probe_jobs")
    def probe_domains(self, place: Place, pooling: str) -> JobPlan:
        depth, width = self.study.shape(place.model)
        size, runs = self._size((depth + 1) * width), self.options.folds * self.options.repeats
        work = Work(self.torch_mb + 5 * size.vectors_mb, 2e4 * runs * size.numbers)
        return JobPlan(self._folds, work)

    @stage(version=2)
    def fit_domain_baselines(self) -> JobPlan:
        return JobPlan(self._folds, Work(NUMBA + self._size().examples / 50, 1e11))

    def plan_tables(self, family: str) -> JobPlan:
        config = self.study.config
        redefined = {*config.domains, *config.models} & {"hvg", "coco", "lava", "bert", "gpt2"}
        standard = not redefined and self.options.layers == "all"
        work = Work(2 * NUMBA + self._size().examples / 5, 1e11)
        return JobPlan({"family": family, "standard": standard, **self._folds}, work)

    def table_inputs(self) -> dict[str, Files]:
        inputs = {
            "examples": [self.path("sentences.parquet")],
            "baselines": [self.path("baselines.safetensors")],
            "log_odds": [path for place in self.probed for path in self.log_odds(place)],
        }
        return {"ambiguity": inputs} if self.options.domains else {}

    def subject(self) -> str:
        if not self.options.domains:
            return ""
        models, domains = listing(self.options.models), listing(self.options.domains)
        return f"whether a probe of {models} can tell which sentences of {domains} are ambiguous"

    def noted_results(self) -> dict[str, str]:
        passes = {self.path(f"embeddings/{model}"): model for model in self.options.models}
        return {self.path("sentences.parquet"): "ambiguity"} | passes if self.models() else {}

    def targets(self) -> Files:
        corpora = self.study.corpus_folders(domains=self.options.domains)
        return super().targets() | {"downloads": corpora}

    @property
    def _folds(self) -> dict[str, int]:
        return {"seed": self.seed, "folds": self.options.folds, "repeats": self.options.repeats}

    def _size(self, width: int = 0) -> Size:
        rows = sum(DOMAINS[name].size if name in DOMAINS else 3000 for name in self.options.domains)
        size = stored_size(self.path("sentences.parquet")) or Size(rows, 0, 20 * rows, 1)
        return size._replace(width=width)
