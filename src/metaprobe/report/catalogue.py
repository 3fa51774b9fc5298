"""The tables that a study can make, by family, with their captions."""

from metaprobe.pipeline.plan import Study

TABLES = {
    "data": {"datasets": "The size of each task."},
    "geometry": {
        "geometry": "Clusters and margins. A margin is the least distance between the hulls of two "
        "labels; a relative one is divided by the data's RMS radius.",
        "label_distances": "The margin between each two labels, closest first.",
    },
    "accuracy": {
        "accuracy": "Test accuracy in percent. MetaProbe uses the weights that it learned on the "
        "same setting or, under “given”, those that the config names.",
        "distributions": "Every method's accuracy and, if an ensemble was trained, its match to "
        "the votes, with 95% bootstrap intervals over test sentences.",
    },
    "ensemble": {
        "ensemble": "The classifiers' test accuracy in percent, and their total training time.",
        "members": "Each classifier's test accuracy in percent, and its training time.",
    },
    "weights": {
        "weights": "Every learned weight.",
        "weight_correlations": "Pearson correlations between the paper variant's weights.",
        "largest_weights": "The ten largest weights of the paper's variant.",
    },
    "transfer": {
        "transfer": "Test accuracy in percent, with weights learned from the training group.",
        "ablation": "Change in transferred accuracy, in points, when a group of features is left "
        "out and the weights are retrained.",
        "robust_selection": "How the robust variant was chosen: total variation to the ensemble "
        "on a corpus left out of the training group.",
    },
    "low_data": {
        "low_data": "Transferred weights against logistic regression on a share of the training "
        "set: accuracy in percent over repeated draws, and a paired t-test.",
    },
    "controls": {
        "controls": "Probes and their controls, with 95% bootstrap intervals over test "
        "sentences. The best layer is chosen by validation accuracy. A lead is the paired "
        "difference from the best control, in points.",
    },
    "ambiguity": {
        "ambiguity_verdicts": "Each domain's probe, with pooling and layer chosen on validation "
        "data, against the best baseline.",
        "ambiguity_scores": "Balanced accuracy and AUROC for every training and test domain, with "
        "95% bootstrap intervals and the baselines' accuracy.",
        "ambiguity_transfer": "Mean accuracy on the other domains, by layer.",
        "ambiguity_audit": "Sentences removed from each domain. Shared ones are removed from its "
        "test set when the other domain trains the probe.",
    },
    "warnings": {"warnings": "Everything that was unusual about the data."},
}


def families(study: Study) -> list[str]:
    """Those for which the study has results."""
    present = {
        "data": study.settings(),
        "geometry": study.settings("geometry"),
        "accuracy": study.settings("metaprobe"),
        "ensemble": study.trained,
        "weights": study.trained,
        "transfer": study.targets,
        "low_data": study.low_data,
        "controls": study.settings("controls"),
        "ambiguity": study.config.ambiguity.domains,
    }
    return [family for family in TABLES if present.get(family, True)]
