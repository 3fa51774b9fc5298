# What each family of tables is made from, and the files behind each named target.
from metaprobe.report.catalogue import TABLES, families

MADE = [name for family in families(study) for name in TABLES[family]]


def table_files(names, suffixes=(".tsv", ".tex", ".parquet")):
    return [f"{OUT}/tables/{name}{suffix}" for name in names for suffix in suffixes]


def table_inputs(family):
    geometry, scored = study.settings("geometry"), study.settings("metaprobe")
    ambiguity = study.config.ambiguity
    sentences = [SENTENCES] if ambiguity.domains else []
    return {
        "data": {"examples": each(EXAMPLES, study.settings())},
        "geometry": {
            "clusters": each(f"{SETTING}/clusters.safetensors", geometry),
            "matrices": each(VECTORS, geometry),
        },
        "accuracy": {"scores": each(f"{SETTING}/scores.parquet", scored)},
        "ensemble": {"votes": each(VOTES, study.trained)},
        "weights": {
            "own": each(OWN, study.trained),
            "transferred": TRANSFERRED if study.sources else [],
        },
        "transfer": {
            "scores": each(f"{SETTING}/scores.parquet", study.targets),
            "robust": TRANSFERRED[1],
        },
        "low_data": {"low_data": each(f"{SETTING}/low_data.parquet", study.low_data)},
        "controls": {"controls": each(f"{SETTING}/controls.parquet", study.settings("controls"))},
        "ambiguity": {
            "examples": sentences,
            "log_odds": [
                f"{OUT}/ambiguity/probes/{model}/{pooling}.safetensors"
                for model in study.ambiguity_models
                for pooling in ambiguity.poolings
            ],
        },
        "warnings": {
            "examples": each(EXAMPLES, study.settings()) + sentences,
            "vectors": each(f"{SETTING}/vectors.json", study.settings()),
            "passes": [f"{OUT}/ambiguity/embeddings/{m}" for m in ambiguity.models if sentences],
            "results": each(f"{SETTING}/clusters.safetensors", geometry)
            + each(
                [*FEATURES, f"{SETTING}/baselines.safetensors", f"{SETTING}/scores.parquet"], scored
            )
            + each(f"{SETTING}/controls.parquet", study.settings("controls")),
        },
    }[family]


def experiment(*names):
    """The tables of an experiment, if the study has what it needs."""
    return table_files(name for name in names if name in MADE)


TARGETS = {
    "downloads": corpus_folders(tasks=study.tasks, domains=study.config.ambiguity.domains)
    + [f"{OUT}/models/{model}.json" for model in study.models],
    "examples": each(EXAMPLES, study.settings()),
    "embeddings": each(VECTORS, study.settings()),
    "clusters": each(f"{SETTING}/clusters.safetensors", study.settings("geometry")),
    "points": each(f"{SETTING}/points.safetensors", study.trained),
    "ensembles": each(MEMBERS, study.trained),
    "distributions": each(VOTES, study.trained),
    "features": each(FEATURES, study.settings("metaprobe")),
    "weights": each(OWN, study.trained) + (TRANSFERRED if study.sources else []),
    "baselines": each(f"{SETTING}/baselines.safetensors", study.settings("metaprobe")),
    "evaluation": each(f"{SETTING}/scores.parquet", study.settings("metaprobe")) + [CONTENTS],
    "geometry": experiment("geometry", "label_distances"),
    "accuracy": experiment("accuracy", "distributions"),
    "transfer": experiment("transfer", "robust_selection"),
    "ablation": experiment("ablation"),
    "statistics": experiment("datasets", "ensemble", "members"),
    "correlations": experiment("weight_correlations"),
    "largest_weights": experiment("largest_weights"),
    "low_data": experiment("low_data"),
    "controls": experiment("controls"),
    "ambiguity": experiment(*TABLES["ambiguity"]),
    "tables": experiment(*(name for names in TABLES.values() for name in names)),
    "report": [REPORT],
}
