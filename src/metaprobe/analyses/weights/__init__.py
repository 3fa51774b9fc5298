"""What MetaProbe learned: its weights, and how alike they are between settings."""

from metaprobe.analyses.metaprobe import OWN_WEIGHTS
from metaprobe.analyses.transfer import Plan as TransferPlan
from metaprobe.errors import InputError as InputError
from metaprobe.errors import at as at
from metaprobe.errors import require as require
from metaprobe.pipeline.analysis import Analysis, Files
from metaprobe.pipeline.analysis import JobPlan as JobPlan
from metaprobe.pipeline.analysis import stage as stage
from metaprobe.pipeline.resources import NUMBA as NUMBA
from metaprobe.pipeline.resources import PYTHON as PYTHON
from metaprobe.pipeline.resources import Size as Size
from metaprobe.pipeline.resources import Work as Work
from metaprobe.pipeline.resources import size_of as size_of
from metaprobe.pipeline.resources import stored_size as stored_size
from metaprobe.pipeline.settings import RANDOM as RANDOM
from metaprobe.pipeline.settings import READY as READY
from metaprobe.pipeline.settings import Setting as Setting
from metaprobe.schema import Names as Names
from metaprobe.schema import Section as Section
from metaprobe.schema import changed as changed
from metaprobe.schema import one_or_more as one_or_more


class Plan(Analysis):
    tables = {
        "weights": {
            "weights": "Every learned weight.",
            "weight_correlations": "Pearson correlations between the paper variant's weights.",
            "largest_weights": "The ten largest weights of the paper's variant.",
        },
    }

    def table_inputs(self) -> dict[str, Files]:
        transfer = TransferPlan.of(self.study)
        own = self.study.paths(transfer.metaprobe.trained, *OWN_WEIGHTS)
        inputs = {"own": own, "transferred": transfer.weights("paper", "robust")}
        return {"weights": inputs} if own else {}

    def targets(self) -> Files:
        return {
            "correlations": self.table_files("weight_correlations"),
            "largest_weights": self.table_files("largest_weights"),
        }
