"""The ensemble's label distributions, and the MetaProbe that predicts them from geometry."""

import math
from functools import cached_property
from typing import Any

from pydantic import Field, PositiveInt

from metaprobe.encoders.shapes import pools_start_token
from metaprobe.foundation.artefacts import load_record, read_stamp
from metaprobe.foundation.errors import InputError, at, require_file
from metaprobe.foundation.places import READY, Place
from metaprobe.foundation.schema import changed
from metaprobe.foundation.settings import Setting
from metaprobe.learners.grid import Grid, Member, Training, split_into_shards
from metaprobe.learners.metaprobe.optimisation import Optimisation, require_weights, weights_path
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.resources import NUMBA, TRAINING_RATE, Work, size_of

USUAL_EPOCHS = 400  # that a member takes to converge, for estimates of work
SOFT_GEOMETRY = "soft_geometry.safetensors"
COLUMN_METHODS = {"metaprobe": "own_paper", "robust": "own_robust", "given": "given"}
OWN_WEIGHTS = ("weights/paper.json", "weights/robust.json")


class EnsembleOptions(Grid):
    shards: PositiveInt | None = None
    keep_members: bool = True


class Options(Optimisation):
    weights: str | None = None
    train: bool | None = None
    k: int = Field(default=10, ge=2)
    points: PositiveInt = 2000
    shards: PositiveInt | None = None
    transfer_points: PositiveInt = 2000

    @property
    def trains(self) -> bool:
        return self.weights is None if self.train is None else self.train

    @property
    def needs_clusters(self) -> bool:
        return self.trains or self.weights != "soft"


class Plan(Analysis):
    options: Options
    sections = {"ensemble": EnsembleOptions, "metaprobe": Options}
    per_setting = True
    tables = {
        "accuracy": {
            "accuracy": "Each method's test accuracy, in percent.",
            "distributions": "Every method's accuracy and, if an ensemble was trained, its match "
            "to the votes, with 95% intervals over test sentences or groups.",
            "disagreement": "How often the votes on a test example are divided. They are the "
            "ensemble's if one was trained, and otherwise those that MetaProbe predicts.",
        },
        "ensemble": {
            "ensemble": "The classifiers' test accuracy in percent, and their total training time.",
            "members": "Each classifier's test accuracy in percent, its training time, and its "
            "epochs if it was trained to convergence.",
        },
    }

    @classmethod
    def implied(cls, config: Any) -> tuple[str, ...]:
        return ("geometry",) if config.metaprobe.needs_clusters else ()

    @property
    def ensemble(self) -> EnsembleOptions:
        return self.study.config.ensemble

    @property
    def trained(self) -> list[Setting]:
        """The settings that get an ensemble."""
        return self.settings if self.options.trains else []

    @cached_property
    def tested(self) -> list[Setting]:
        """The settings that are scored. The others only fit the given weights, for `predict`."""
        return [setting for setting in self.settings if self.study.has_test(setting.task)]

    def tested_paths(self, *names: str) -> list[str]:
        return self.study.paths(self.tested, *names)

    @property
    def n_points(self) -> int:
        return self.options.points if self.options.trains else 0

    @property
    def feature_files(self) -> list[str]:
        shards = self.options.shards or max(1, math.ceil(self.n_points / 5000))
        names = [f"features/{shard}.safetensors" for shard in range(shards)]
        return names if self.options.needs_clusters else []

    @cached_property
    def ensemble_shards(self) -> list[list[Member]]:
        members = self.ensemble.members()
        shards = self.ensemble.shards or min(8, math.ceil(len(members) / 12))
        return split_into_shards(members, shards)

    @property
    def member_files(self) -> list[str]:
        return [f"members/{shard}.safetensors" for shard in range(len(self.ensemble_shards))]

    @property
    def point_mb(self) -> float:
        """The memory that one point's features take."""
        return 8e-6 * self.options.k * (14 + 6 * self.options.k)

    @property
    def optimisation(self) -> dict:
        return {"seed": self.seed, "options": changed(self.options, set(Optimisation.model_fields))}

    @cached_property
    def given(self) -> dict:
        """The given weights by content, as the shipped ones' path changes with an installation."""
        if not (name := self.options.weights):
            return {}
        return {"given": name, "given_digest": read_stamp(weights_path(name)).digest}

    def check(self) -> None:
        if self.options.weights not in (None, "soft"):
            require_weights("metaprobe.weights", str(self.options.weights))
            require_file("metaprobe.weights", path := str(weights_path(str(self.options.weights))))
            with at("metaprobe.weights"):
                record = load_record(path, "weights")[0]
            if record["variant"] == "soft":
                raise InputError(f"metaprobe.weights: {path} has the soft weights. Write `soft`.")
            if (k := record["k"]) != self.options.k:
                raise InputError(f"metaprobe.k: the given weights look at {k} clusters. Set it so.")
        if not (self.options.trains or self.options.weights):
            raise InputError("metaprobe.train: without it, give `weights`, such as soft.")
        for setting in self.settings:
            task, model, layer = setting.task, setting.model, setting.layer
            if self.options.trains and not self.study.has_test(task):
                raise InputError(
                    f"tasks.{task}: the analysis `metaprobe` needs test examples to train an "
                    "ensemble. Give `test`, or a `test_fraction` above 0. To fit on every example "
                    "with shipped weights, set `metaprobe: {weights: soft}`."
                )
            is_text = model != READY and setting.site == "residual"
            is_text = is_text and self.study.unit(task) == "sentence"
            if layer == 0 and is_text and pools_start_token(self.study.model(model)):
                raise InputError(
                    f"{setting}: at layer 0 an encoder's first token is the same for every "
                    "sentence, which leaves MetaProbe nothing to learn. Start `layers` at 1, or "
                    "set the model's `sentence_pooling` to mean or last. If the task's examples "
                    "are words or spans, say so with `unit`."
                )

    @stage(version=1)
    def sample_points(self, task: str, **_: object) -> JobPlan:
        work = Work(NUMBA + size_of(self.study, task).examples / 200)
        return JobPlan({"seed": self.seed, "points": self.n_points}, work)

    @stage(version=1, module="ensemble_jobs")
    def train_ensemble(self, task: str, place: Place, shard: str) -> JobPlan:
        size, members = size_of(self.study, task, place.model), self.ensemble_shards[int(shard)]
        weights = sum(member.n_weights(size.width, 50) for member in members)
        parameters = {
            "seed": self.seed,
            "training": changed(self.ensemble, set(Training.model_fields)),
            "members": [[list(hidden), *rest] for hidden, *rest in members],
        }
        memory = self.torch_mb + 2 * size.vectors_mb + 16e-6 * weights
        epochs = USUAL_EPOCHS if self.ensemble.epochs == "converged" else self.ensemble.epochs
        flops = 6 * weights * size.train * epochs
        return JobPlan(parameters, Work(memory, flops, gpu_rate=TRAINING_RATE))

    @stage(version=1, module="ensemble_jobs")
    def vote(self, task: str, place: Place) -> JobPlan:
        size, shards = size_of(self.study, task, place.model), self.ensemble_shards
        weights = [sum(member.n_weights(size.width, 50) for member in shard) for shard in shards]
        points = self.n_points + size.test
        held = 8e-6 * max(weights) + 16e-6 * points * (size.width + sum(map(len, shards)))
        memory = self.torch_mb + size.vectors_mb + held
        return JobPlan({}, Work(memory, 2 * sum(weights) * points, gpu_rate=TRAINING_RATE))

    @stage(version=1)
    def extract_features(self, task: str, place: Place, **_: object) -> JobPlan:
        size, shards = size_of(self.study, task, place.model), len(self.feature_files)
        points = (self.n_points + size.test) / shards
        held = min(550, 8e-6 * points * size.train)
        held += points * (3 * self.point_mb + 32e-6 * size.width)
        work = Work(NUMBA + 4 * size.vectors_mb + size.gram_mb + held, 3e4 * points * size.train)
        return JobPlan({"k": self.options.k, "shards": shards}, work)

    @stage(version=2)
    def fit_baselines(self, task: str, place: Place) -> JobPlan:
        size = size_of(self.study, task, place.model)
        return JobPlan({}, Work(NUMBA + 7 * size.vectors_mb, 4e4 * size.train * size.width))

    @stage(version=2)
    def fit_soft_geometry(self, task: str, place: Place) -> JobPlan:
        size = size_of(self.study, task, place.model)
        kernel_mb = 300 + min(800, 0.012 * size.train)  # between the examples and the landmarks
        flops = size.train * (6e4 * size.width + 3e7)
        work = Work(NUMBA + kernel_mb + 5 * size.vectors_mb, flops)
        return JobPlan({"weights": read_stamp(weights_path("soft")).digest}, work)

    @stage(version=1)
    def copy_weights(self, **_: object) -> JobPlan:
        return JobPlan(self.given, Work(NUMBA))

    @stage(version=2)
    def train_metaprobe(self, task: str, **_: object) -> JobPlan:
        points = self.n_points + size_of(self.study, task).test
        return JobPlan(self.optimisation, Work(NUMBA + 5 * points * self.point_mb, 1e6 * points))

    @stage(version=11, module="evaluation_jobs")
    def evaluate(self, task: str, place: Place) -> JobPlan:
        size, parameters = size_of(self.study, task, place.model), {"seed": self.seed, **self.given}
        points = self.n_points + size.test
        memory = NUMBA + 4 * size.vectors_mb + 5 * points * self.point_mb
        if self.options.weights == "soft":  # whose explanations hold both kernels, and a copy
            memory += 300 + min(1600, 0.024 * size.train) + 0.024 * size.train
        return JobPlan(parameters, Work(memory, 1e6 * points))

    def table_inputs(self) -> dict[str, Files]:
        votes = {"ensemble": {"votes": self.paths("votes.safetensors")}} if self.trained else {}
        scores = self.report_inputs() | {"scores": self.tested_paths("scores.parquet")}
        return {"accuracy": scores} | votes if self.tested else {}

    def noted_results(self) -> dict[str, str]:
        scored = *self.feature_files, SOFT_GEOMETRY, "baselines.safetensors", "scores.parquet"
        found: dict[str, str] = {}
        for setting in self.settings:
            names = scored if self.study.has_test(setting.task) else self._applied
            found |= dict.fromkeys(self.study.paths([setting], *names), str(setting))
        return found

    def report_inputs(self) -> Files:
        return {"explanations": self.tested_paths("explanations.parquet")}

    def other_results(self) -> list[str]:
        return [f"explanations/{setting}" for setting in self.tested]

    @property
    def _applied(self) -> list[str]:
        """What applies MetaProbe's weights to new vectors."""
        return [SOFT_GEOMETRY if self.options.weights == "soft" else "clusters.safetensors"]

    def fitted(self, setting: Setting) -> Files:
        if self.study.has_test(setting.task):
            weights = ["explanations.parquet"]  # its stamp has the weights that it explains
        else:
            weights = [] if self.options.weights == "soft" else ["weights/given.json"]
        found = {"metaprobe": weights + self._applied}
        if self.options.trains:
            found["robust"] = ["weights/robust.json", "clusters.safetensors"]
        if self.options.trains and self.ensemble.keep_members:
            found["ensemble"] = self.member_files
        return found

    def targets(self) -> Files:
        paths, trained = self.study.paths, self.trained
        contents = f"{self.study.folder}/contents.json"
        return {
            "points": paths(trained, "points.safetensors"),
            "ensembles": paths(trained, *self.member_files),
            "distributions": paths(trained, "votes.safetensors"),
            "features": self.tested_paths(*self.feature_files),
            "weights": paths(trained, *OWN_WEIGHTS),
            "baselines": self.tested_paths("baselines.safetensors"),
            "evaluation": [*self.tested_paths("scores.parquet"), contents],
            "accuracy": self.table_files(*self.tables["accuracy"]),
            "statistics": self.table_files("ensemble", "members"),
        }
