"""Whether a model's own answers follow when the representation of a label is edited."""

from functools import cached_property

from pydantic import Field

from metaprobe.encoders.spec import Position
from metaprobe.foundation.errors import InputError
from metaprobe.foundation.places import READY, Place
from metaprobe.foundation.schema import Section
from metaprobe.foundation.settings import Setting
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.core_plan import plan_embedding
from metaprobe.pipeline.resources import size_of

SWAP, ERASE = "swap", "erase"
YES, SLIGHT, NOT_HERE, OPPOSITE, UNCLEAR = "yes", "slight", "not here", "opposite", "unclear"
MAX_FIT = 10_000  # training examples from which directions are learned


class Options(Section):
    position: Position = "auto"
    controls: int = Field(default=20, ge=5)
    max_examples: int = Field(default=200, ge=10)


class Plan(Analysis):
    options: Options
    sections = {"interventions": Options}
    per_setting = needs_test = True
    needs_vectors = False
    tables = {
        "interventions": {
            "interventions": "How far each edit shifts the log odds of the model's answers towards "
            "the other label, along the difference of the means and along the specific direction. "
            "The verdict rests on the specific shift, beside edits along directions from shuffled "
            "labels. The 95% intervals and the thresholds are corrected for the number of rows.",
            "asked": "How well the model's own answers match the labels, beside a linear probe at "
            "the layer of each site that validation chose.",
        },
    }

    def check(self) -> None:
        for task, place in self.settings:
            if place.model == READY or not self.study.model(place.model).source:
                raise InputError(
                    f"tasks.{task}: the analysis `interventions` needs texts and a Hugging Face "
                    "model that gives answers."
                )

    @stage(version=4)
    def edit_site(self, task: str, place: Place) -> JobPlan:
        return self._plan(task, place, [Setting(task, place).layer])

    @stage(version=4)
    def erase_layers(self, task: str, place: Place) -> JobPlan:
        return self._plan(task, place, self.erased_together.get((task, place), []))

    def _plan(self, task: str, place: Place, layers: list[int]) -> JobPlan:
        whole = size_of(self.study, task, place.model)
        size = whole.share(
            min(1, (MAX_FIT + 2 * self.options.max_examples) / max(whole.examples, 1))
        )
        parameters, work = plan_embedding(self, place, size, 2 * len(layers), whole.texts_mb)
        given = {"answers": self.study.answers(task), "layers": layers, "seed": self.seed}
        edits = (self.options.controls * 40 + 2 * self.options.max_examples) * 2
        # An edit runs about a tenth of a text's tokens through half of the blocks, for each head.
        passes = 1 + edits * (0.6 if place.site == "heads" else 0.05) / size.examples
        work = work._replace(
            megabytes=work.megabytes + 1000 + whole.texts_mb,
            flops=work.flops * passes,
            serial_seconds=4 * whole.reading_seconds,
        )
        return JobPlan({**parameters, **given, **self.options.model_dump()}, work)

    @cached_property
    def erased_together(self) -> dict[tuple[str, Place], list[int]]:
        """The residual layers of each task and model that has several."""
        found: dict[tuple[str, Place], list[int]] = {}
        for setting in self.settings:
            if setting.site == "residual":
                found.setdefault(setting.all_layers, []).append(setting.layer)
        return {key: layers for key, layers in found.items() if len(layers) > 1}

    @cached_property
    def shift_files(self) -> dict[str, Setting]:
        """Each job's table of shifts, with a setting of its task and model."""
        found = dict(zip(self.paths("shifts.parquet"), self.settings, strict=True))
        for (task, place), layers in self.erased_together.items():
            path = f"{self.study.folder}/erased/{task}/{place.folder}/shifts.parquet"
            found[path] = Setting(task, place._replace(layer=layers[0]))
        return found

    def table_inputs(self) -> dict[str, Files]:
        inputs = {"shifts": list(self.shift_files), "answers": self.paths("answers.parquet")}
        return {"interventions": inputs} if self.settings else {}

    def noted_results(self) -> dict[str, str]:
        return {path: setting.task for path, setting in self.shift_files.items()}

    def other_results(self) -> list[str]:
        return [f"shifts/{setting.path}" for setting in self.settings]
