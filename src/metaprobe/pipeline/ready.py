"""How many layers a task's ready vectors have, which the graph of jobs depends on."""

from pathlib import Path

from metaprobe.data.readers.vectors import last_layer
from metaprobe.data.spec import TaskSpec
from metaprobe.foundation.digests import file_identity, remembered
from metaprobe.foundation.schema import changed


def ready_depth(spec: TaskSpec, study_folder: str) -> int:
    """The last layer's number. It is remembered, since each job on a cluster builds the graph."""
    if not spec.train:
        return 0
    key = [changed(spec), *map(file_identity, spec.files)]
    return remembered(study_folder, key, _read_depth, spec)


def _read_depth(spec: TaskSpec) -> int:
    if Path(str(spec.train)).suffix.lower() not in (".pt", ".pth", ".safetensors"):
        return last_layer(spec)
    from loky import ProcessPoolExecutor

    with ProcessPoolExecutor(1) as elsewhere:  # these need torch, which Snakemake should not load
        return elsewhere.submit(last_layer, spec).result()
