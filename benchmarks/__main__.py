import argparse
import platform
from pathlib import Path

from benchmarks import (
    confounds,
    coverage,
    dependence,
    ensemble,
    extraction,
    first_call,
    geometry,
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
    suspects,
    verdicts,
    workflow,
)
from metaprobe.geometry.kernels import thread_count

BENCHMARKS = {
    "features": geometry.features,
    "clusters": geometry.clusters,
    "scale": scale.separable,
    "overlap": overlap.against_release,
    "overlap_scale": scale.overlapping,
    "interrupt": interrupt.delays,
    "layers": workflow.many_layers,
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
    "truth_study": sharing.truth_study,
    "large_study": large_study.requests,
    "early_exit": extraction.early_exit,
    "universal": ensemble.universal_saving,
    "soft_fit": soft.fit,
    "soft": soft.fresh,
    "soft_speed": soft.speed,
    "convergence": ensemble.convergence,
    "grid": ensemble.reduced_grid,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks")
parser.add_argument("names", nargs="*", help=f"from {', '.join(BENCHMARKS)}; the default is all")
parser.add_argument("--directprobe", type=Path, help="a checkout of the authors' DirectProbe")
parser.add_argument("--python", default="python", help="the interpreter that can run that checkout")
parser.add_argument("--transformer-lens", help="an interpreter that has TransformerLens")
options = parser.parse_args()
if unknown := set(options.names) - set(BENCHMARKS):
    parser.error(f"there is no benchmark {unknown.pop()!r}")

print(f"{thread_count(-1)} cores, {platform.machine()}, Python {platform.python_version()}")
for name in options.names or BENCHMARKS:
    print(f"\n{name}", flush=True)
    for line in BENCHMARKS[name](options):
        print(f"  {line}", flush=True)
