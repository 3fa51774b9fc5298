"""What MetaProbe learned: its weights, and how alike they are between settings."""

from metaprobe.analyses.metaprobe import OWN_WEIGHTS
from metaprobe.analyses.metaprobe.transfer import Plan as TransferPlan
from metaprobe.pipeline.analysis import Analysis, Files


class Plan(Analysis):
    tables = {
        "weights": {
            "weights": "Every learned weight.",
            "weight_correlations": "Correlations between the weights of MetaProbe's paper form.",
            "largest_weights": "The ten largest weights of MetaProbe's paper form.",
        },
    }

    def table_inputs(self) -> dict[str, Files]:
        transfer = TransferPlan.among(self.plans)
        own = self.study.paths(transfer.metaprobe.trained, *OWN_WEIGHTS)
        inputs = {"own": own, "transferred": transfer.weights("paper", "robust")}
        return {"weights": inputs} if own else {}

    def targets(self) -> Files:
        tables = {"correlations": "weight_correlations", "largest_weights": "largest_weights"}
        return {target: self.table_files(table) for target, table in tables.items()}
