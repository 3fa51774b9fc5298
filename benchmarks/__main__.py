import argparse
import platform
import time
from pathlib import Path

import torch

from benchmarks import (
    confounds,
    coverage,
    dependence,
    ensemble,
    extraction,
    first_call,
    geometry,
    gpu,
    heads,
    interrupt,
    large_study,
    linear,
    monitors,
    overlap,
    patching,
    scale,
    separability,
    sharing,
    soft,
    studies,
    suspects,
    verdicts,
    workflow,
)
from metaprobe.geometry.kernels import thread_count

BENCHMARKS = {
    "metaprobe_paper": studies.metaprobe_paper,
    "ambiguity_paper": studies.ambiguity_paper,
    "shorter_studies": studies.shorter_studies,
    "features": geometry.features,
    "clusters": geometry.clusters,
    "scale": scale.separable,
    "overlap_scale": scale.overlapping,
    "interrupt": interrupt.delays,
    "verdicts": verdicts.rates,
    "dependence": dependence.rates,
    "from_afar": dependence.cost,
    "confounds": confounds.rates,
    "seeds": verdicts.seeds,
    "linear": linear.speed,
    "large_layer": linear.large_layer,
    "ridge": monitors.ridge,
    "thresholds": monitors.thresholds,
    "heads": heads.sweep,
    "patching": patching.maps,
    "patching_memory": patching.memory,
    "first_call": first_call.compilation,
    "coverage": coverage.intervals,
    "separability": separability.speed,
    "suspects": suspects.precision,
    "suspects_scale": suspects.scale,
    "ensemble": ensemble.speed,
    "precision": ensemble.precision,
    "extraction": extraction.speed,
    "sharing": sharing.embedding,
    "large_study": large_study.requests,
    "early_exit": extraction.early_exit,
    "universal": ensemble.universal_saving,
    "soft_fit": soft.fit,
    "soft": soft.fresh,
    "soft_speed": soft.speed,
}
NEED_A_GPU = {
    "paper_grid": gpu.paper_grid,
    "reduced_grid": gpu.reduced_grid,
    "tf32": gpu.rounding,
    "large_model": gpu.large_model,
}
# These run the last release beside this code, to find regressions. They run only when named.
AGAINST_RELEASE = {"overlap": overlap.against_release, "layers": workflow.many_layers}
ALL = BENCHMARKS | NEED_A_GPU | AGAINST_RELEASE

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="*", help=f"from {', '.join(ALL)}")
parser.add_argument("--directprobe", type=Path, help="a checkout of the authors' DirectProbe")
parser.add_argument("--python", default="python", help="the interpreter that can run that checkout")
parser.add_argument("--transformer-lens", help="an interpreter that has TransformerLens")
options = parser.parse_args()
if unknown := set(options.names) - set(ALL):
    parser.error(f"there is no benchmark {unknown.pop()!r}")

print(f"{thread_count(-1)} cores, {platform.machine()}, Python {platform.python_version()}")
for name in options.names or BENCHMARKS | NEED_A_GPU:
    print(f"\n{name}", flush=True)
    if name in NEED_A_GPU and not torch.cuda.is_available():
        print("  skipped, since there is no CUDA device")
        continue
    started = time.perf_counter()
    for line in ALL[name](options):
        print(f"  {line}", flush=True)
    print(f"  ({(time.perf_counter() - started) / 60:.1f} minutes)", flush=True)
