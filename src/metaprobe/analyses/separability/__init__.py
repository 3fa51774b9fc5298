"""How well each setting separates its labels, against chance, and how the settings differ."""

from pydantic import Field, PositiveInt

from metaprobe.foundation.places import Place
from metaprobe.foundation.schema import Section
from metaprobe.pipeline.analysis import Analysis, Files, JobPlan, stage
from metaprobe.pipeline.resources import NUMBA, Work, size_of


class Options(Section):
    per_label: int | None = Field(default=None, ge=3, le=1000)
    min_examples: PositiveInt | None = None
    max_pairs: PositiveInt = 45


class Plan(Analysis):
    options: Options
    sections = {"separability": Options}
    per_setting = True
    tables = {
        "separability": {
            "separability": "How well each layer separates the labels, with 95% intervals. The "
            "score is 0 for random labels, and nears 1 for tight ones. The margin ratio is the "
            "margin over that of shuffled labels. The score's interval is corrected for the "
            "number of rows.",
            "separability_pairs": "Separability for each pair of labels. Each interval is "
            "corrected for the number of rows.",
            "separability_differences": "Paired differences in the score. Each interval is "
            "corrected for the number of comparisons of its kind.",
            "moved_pairs": "Differences in the score for each pair of labels, largest first.",
            "layout_similarity": "How alike two layouts are: the correlation of their margins "
            "over the pairs of labels.",
        },
    }

    @stage(version=3)
    def measure_separability(self, task: str, place: Place) -> JobPlan:
        size = size_of(self.study, task, place.model)
        points = 2 * (self.options.per_label or 100)
        work = Work(NUMBA + size.vectors_mb, 2000 * self.options.max_pairs * points**3)
        return JobPlan({"seed": self.seed, **self.options.model_dump()}, work)

    def table_inputs(self) -> dict[str, Files]:
        inputs = {"separability": self.paths("separability.safetensors")}
        return {"separability": inputs} if self.settings else {}

    def noted_results(self) -> dict[str, str]:
        return self.noted("separability.safetensors")
