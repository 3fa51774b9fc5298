"""`probe_layers`, on arrays."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, get_args

import pandas as pd

from metaprobe.analyses.controls import Options
from metaprobe.analyses.controls.inputs import Inputs, read_inputs
from metaprobe.analyses.controls.measures import Controls, LayerResult
from metaprobe.analyses.controls.protocol import Protocol
from metaprobe.analyses.controls.result import ProbedLayers
from metaprobe.analyses.controls.sentences import describe
from metaprobe.analyses.controls.summary import summarise
from metaprobe.analyses.controls.targets.base import Detection
from metaprobe.analyses.controls.task_controls import TaskControls
from metaprobe.data.example import Target
from metaprobe.foundation.arguments import encode_labels, group_numbers
from metaprobe.foundation.errors import InputError, require
from metaprobe.foundation.estimator import seed_from
from metaprobe.foundation.layer_arguments import in_order
from metaprobe.foundation.places import Place
from metaprobe.foundation.progress import progress
from metaprobe.foundation.schema import parse
from metaprobe.learners.probes import DEFAULT_PROBES
from metaprobe.report.places import at_place


def probe_layers(
    X: Any,
    y: Any,
    groups: Any = None,
    *,
    target: Target = "classes",
    texts: Any = None,
    spans: Any = None,
    tests: Mapping[str, Any] | None = None,
    untrained: Any = None,
    layers: Sequence[int] | None = None,
    test_fraction: float | None = None,
    ignore_labels: Any = None,
    probes: Sequence[str] = DEFAULT_PROBES,
    seeds: int = 3,
    selectivity: bool = True,
    description_length: bool = True,
    fpr: float = 0.01,
    positive: Hashable = None,
    random_state: Any = 0,
    device: str | None = None,
) -> ProbedLayers:
    """Train probes on each layer and model, beside the controls that say what their scores mean.

    This is a study's `controls` analysis, on arrays. The probes are a logistic regression and a
    small MLP. The controls are chance, the words, the characters, the length, the untrained model,
    selectivity [1] and description length [2]. Penalties and best layers are chosen by
    cross-validation on the training examples, and never by a test set. Each verdict is by AUROC, on
    the test examples that have no group, text or near copy in training.

    Parameters
    ----------
    X : array of shape (n, width) or (layers, n, width), or a dict of either by model name
        The vectors, as NumPy arrays, data frames or torch tensors. Models may differ in width.
        Each head of (layers, n, heads, head width) gets the linear probe alone.
    y : array-like of shape (n,)
        The label of each example, or what `target` says.
    groups : array-like of shape (n,), optional
        Examples that stay on one side of every split, and that intervals treat as one. Examples
        with equal or nearly equal texts or vectors are joined to them.
    target : {"classes", "continuous", "multilabel"}, default="classes"
        For "continuous", `y` is (n,) or (n, k) numbers, which a ridge probe predicts. For
        "multilabel", it is lists of labels or a matrix of 0 and 1, and each label gets a linear
        probe. Neither has an MLP, selectivity or description length.
    texts : iterable of str, optional
        The text of each example, for the controls that use no model, and for selectivity.
    spans : iterable, optional
        The targets within the texts, as they were given to `embed`.
    tests : dict, optional
        Further test sets by name, which the same fitted probes score. Each is `(X, y)`, or a dict
        with those two keys and any of "groups", "texts", "spans" and "untrained". One that is named
        "test" takes the place of the held-out examples, and one that is named "validation" chooses
        the best layers, in place of cross-validation. Vectors that `embed` made in another way than
        `X`, as with another pooling, are refused.
    untrained : like `X`, optional
        The vectors of the same models with random weights, to probe as a control.
    layers : sequence of int, optional
        The numbers of the layers in `X`. An array from `embed` knows its own. Those of any
        other count from 0, and a note says so.
    test_fraction : float, default=0.2
        The share of the examples that is held out as "test". With `tests`, it may be 0.
    ignore_labels : list, optional
        Labels whose examples are left out, such as -1. By default, -1 or -100 beside labels that
        count from 0 is refused. An empty list makes it a class.
    probes : sequence of {"linear", "mlp"}, default=both
        The probes to train.
    seeds : int, default=3
        The number of MLPs whose accuracies and scores are averaged.
    selectivity, description_length : bool, default=True
        Whether to measure these. Each trains further probes.
    fpr : float, default=0.01
        The false-positive rate of `recall_at_fpr`, which a task of two labels gets.
    positive : optional
        The label whose recall that is. By default, it is the last in sorted order.
    random_state : int, default=0
        Seeds the splits and the MLPs.
    device : str, optional
        The torch device of the MLPs. By default, a GPU if there is one.

    Returns
    -------
    ProbedLayers
        A frozen result with the data frames `verdicts`, `table`, `differences` and `scores`, the
        sentences `findings` and `notes`, and methods such as `probe`, `direction` and `plot`.

    References
    ----------
    - [1] Hewitt and Liang. "Designing and Interpreting Probes with Control Tasks". EMNLP 2019.
    - [2] Voita and Titov. "Information-Theoretic Probing with Minimum Description Length". EMNLP
       2020.

    Examples
    --------
    Here, the first dimension of layer 1 holds the label.

    >>> import numpy as np
    >>> from metaprobe import probe_layers
    >>> y = np.arange(200) % 2
    >>> X = np.random.default_rng(0).normal(size=(2, 200, 5))
    >>> X[1, :, 0] += 10 * y
    >>> probed = probe_layers(X, y, probes=["linear"], description_length=False)
    >>> probed.verdicts[["layer", "verdict", "auroc"]].values.tolist()
    [[1, 'yes', 1.0]]
    >>> int(probed.direction(0, 1, layer=1, kind="mean").vector.argmax())
    0
    """
    require("probe_layers", "target", str(target), get_args(Target))
    chosen = {"probes": probes if isinstance(probes, str) else list(probes), "seeds": seeds}
    extras = {"selectivity": selectivity, "description_length": description_length, "fpr": fpr}
    seed, options = seed_from(random_state), parse(Options, chosen | extras)
    options.require_probe_for(target)
    classes: list = []
    if target == "classes":
        distinct, codes = encode_labels(y)
        classes = distinct.tolist()
        if groups is not None:
            group_numbers(groups, codes)  # refuses groups that cannot be split
    if positive is not None and positive not in classes:
        raise InputError(f"`positive` is {positive!r}. Give one of the classes, {classes[:20]}.")
    main = {"X": X, "y": y, "groups": groups, "texts": texts, "spans": spans}
    main["untrained"] = untrained
    inputs = read_inputs(main, tests, layers, test_fraction, ignore_labels, seed, target)
    protocol, places = Protocol(inputs.examples, options, seed, device), inputs.parts[0].layers
    only_heads = all(place.head is not None for place in places)
    controls, results = Controls(protocol, TaskControls.fit(protocol, only_heads)), {}
    for place in progress("layers", in_order(places)):
        twin = None if untrained is None else inputs.vectors(place._replace(untrained=True))
        is_head = place.head is not None
        results[place] = controls.measure(inputs.vectors(place), twin, is_head=is_head)
    texts_of = {label: text for text, label in inputs.labels.items()}
    trained = [label for label in classes if texts_of[label] in inputs.dataset.classes]
    positives = [texts_of[label] for label in (trained[-1:] if positive is None else [positive])]
    summary = summarise(results, target, Detection(options.fpr, positives))
    notes = dict.fromkeys(f"{note.detail}." for result in results.values() for note in result.notes)
    return ProbedLayers(
        *summary,
        _all_scores(results, inputs),
        inputs.rows[inputs.dataset.train],
        tuple(describe(summary)),
        (*inputs.notes(), *notes),
        inputs,
        {place: result.probe for place, result in results.items()},
        seed,
    )


def _all_scores(results: dict[Place, LayerResult], inputs: Inputs) -> pd.DataFrame:
    """Every place's scores, with the rows and the labels as they were given."""
    parts = (at_place(result.scores, place) for place, result in results.items())
    scores = pd.concat(parts, ignore_index=True)
    named = scores.filter(["label", "predicted"])
    labels = {str(name): named[name].map(inputs.labels.get) for name in named}
    return scores.assign(row=inputs.rows[scores.row], **labels)
