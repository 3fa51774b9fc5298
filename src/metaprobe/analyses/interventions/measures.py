"""Asking a model, probing its sites, and keeping what each edit does to each example's answer."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, product
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import torch

from metaprobe.analyses.interventions import ERASE, MAX_FIT, SWAP, Options
from metaprobe.analyses.interventions.edits import BY_MEANS, SPECIFIC, Rows, SiteEdits
from metaprobe.analyses.interventions.summary import ASKED, SCORE
from metaprobe.data.dataset import TEST, VALIDATION
from metaprobe.data.preparation import Prepared
from metaprobe.data.prompts import AnswersByLabel
from metaprobe.data.splits import assign_folds, shuffled_by_group
from metaprobe.encoders.answers import Answers
from metaprobe.encoders.edited_passes import Batch, EditedPasses
from metaprobe.encoders.huggingface import HuggingFaceEncoder
from metaprobe.encoders.sites import Site
from metaprobe.encoders.spellings import require_said
from metaprobe.foundation.errors import InputError, Note
from metaprobe.foundation.places import PLACE_COLUMNS, Place
from metaprobe.foundation.progress import progress
from metaprobe.learners.probe_training import FOLDS, MIN_EXAMPLES, ProbeTraining
from metaprobe.learners.probes.linear import train_linear
from metaprobe.report.places import at_place, with_whole_numbers
from metaprobe.report.wording import listing
from metaprobe.statistics.metrics import log_odds

CONTROL_EXAMPLES = 40  # test examples on which each control is tried


class Sweep(NamedTuple):
    """Edits of one kind at these sites together. `places` has the layer, or each of its heads."""

    kind: str
    sites: Mapping[Site, SiteEdits]
    places: Sequence[Place]
    with_specific: bool = True  # or only along the difference of the means, with no controls


class Experiment:
    """One model on one task.

    Attributes
    ----------
    classes, codes : the labels that have enough training examples for a direction; and each
        example's place among them, or −1.
    fit : the training rows from which directions and probes are learned.
    examples : a row for each example that is edited, with its `split`, `row`, `group` and `label`,
        the `other` label that a swap gives it, and whether the controls are tried on it.
    directions : for each place, each label's mean activation and its specific direction.
    """

    def __init__(
        self,
        encoder: HuggingFaceEncoder,
        prepared: Prepared,
        answers: AnswersByLabel | None,
        options: Options,
        seed: int,
    ) -> None:
        self.dataset, self.options, self.seed = prepared.dataset, options, seed
        self.notes: list[Note] = []
        self.directions: dict[Place, tuple[np.ndarray, np.ndarray]] = {}
        self._split(prepared, np.random.default_rng(seed))
        asking = Answers(encoder, self.dataset, self.classes, answers, options.position)
        self.passes, self.position = EditedPasses(asking), asking.position
        self.notes += asking.notes
        require_said(asking, self.examples.row.to_numpy())

    def measure(
        self, places: Sequence[Place], each: bool = True, together: bool = False
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The shifts; and the scores of the model's own answers and of a probe at `each` place.

        `places` are layers of one site. `together` adds the erasure at all of them at once.
        """
        rows, n = np.r_[self.fit, self.examples.row], len(self.fit)
        training = ProbeTraining(
            self.groups, self.codes[self.fit], len(self.classes), 1, self.seed, None
        )
        sites = [Site(place.site, cast(int, place.layer)) for place in places]
        edits, sweeps, scores = {}, [], []
        activations = self.passes.activations(rows, sites)
        for place, site, found in zip(places, sites, activations, strict=True):
            edits[site] = SiteEdits(
                found[:n], training.codes, self.groups, self.options.controls, self.seed
            )
            if not each:
                continue
            heads = range(found.shape[1]) if place.site == "heads" else [None]
            parts = [place._replace(head=head) for head in heads]
            sweeps += [Sweep(kind, {site: edits[site]}, parts) for kind in (SWAP, ERASE)]
            for head, (part, vectors) in enumerate(zip(parts, found.unbind(1), strict=True)):
                means, specific = edits[site].means, edits[site].specific[SPECIFIC]
                self.directions[part] = means[:, head].numpy(), specific[:, head].numpy()
                logits = train_linear(training, vectors.numpy()).tested[0]
                scores.append(self._scores("linear", part, logits))
        whole = places[0].all_layers
        sweeps += [Sweep(ERASE, edits, [whole])] if together else []
        shifts, clean, held = self.run(sweeps)
        scores.insert(0, self._scores(ASKED, whole, clean).assign(answer_probability=held))
        shifts = _with_specific_beside(shifts).assign(position=self.position)
        return shifts, with_whole_numbers(pd.concat(scores, ignore_index=True))

    def run(self, sweeps: Sequence[Sweep]) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
        """A row for each edit of each example; and with no edit, the examples' scores, and the
        share of the model's probability that their answers hold.
        """
        clean = np.empty((len(self.examples), len(self.classes)))
        held = np.empty(len(self.examples))
        parts: list[pd.DataFrame] = []
        with progress("editing", total=len(sweeps) * len(clean)) as bar:
            for members, batch in self.passes.batches(self.examples.row.to_numpy()):
                clean[members] = batch.clean.numpy()
                held[members] = batch.probability_of_answers().numpy()
                for sweep in sweeps:
                    parts += self._edited(batch, self.examples.iloc[members], sweep)
                    bar.update(len(members))
        return with_whole_numbers(pd.concat(parts, ignore_index=True)), clean, held

    def _edited(self, batch: Batch, examples: pd.DataFrame, sweep: Sweep) -> Iterator[pd.DataFrame]:
        counts = sweep.with_specific * (
            1 + self.options.controls * examples.has_controls.to_numpy()
        )
        tried = [
            (member, control)
            for member, count in enumerate(counts)
            for control in range(BY_MEANS, count)
        ]
        every = torch.tensor(
            [(*pair, head) for pair, head in product(tried, range(len(sweep.places)))]
        )
        places = pd.DataFrame([place.columns() for place in sweep.places])
        places = places.astype({"layer": "Int64", "head": "Int64"})
        for part in every.tensor_split(math.ceil(len(every) / batch.capacity)):
            real, added = torch.arange(len(part)), 0
            if len(sweep.sites) > 1:  # a control takes the steps of its real edit, in the same pass
                added = int(part[0, 1] > SPECIFIC)
                part = torch.cat([part[:added] * torch.tensor([1, 0, 1]), part])
                real = (torch.arange(len(part)) * (part[:, 1] <= SPECIFIC)).cummax(0).values
            members, controls, heads = part.T
            edited = examples.iloc[members.numpy()].reset_index(drop=True)
            labels, others = (torch.tensor(edited[name].to_numpy()) for name in ("label", "other"))
            rows = Rows(labels, others, heads, controls, real)
            changes = {
                site: edits.edit(sweep.kind, rows).change for site, edits in sweep.sites.items()
            }
            before, after = batch.clean[members].numpy(), batch.scores(members, changes).numpy()
            where = places.iloc[heads.numpy()].reset_index(drop=True)
            yield where.join(edited.drop(columns=["other", "has_controls"])).assign(
                edit=sweep.kind,
                control=controls.numpy(),
                before=_log_odds_of_wrong_answer(before, edited, sweep.kind),
                after=_log_odds_of_wrong_answer(after, edited, sweep.kind),
                was_right=before.argmax(axis=1) == edited.label,
                is_right=after.argmax(axis=1) == edited.label,
            )[added:]

    def _scores(self, method: str, place: Place, logits: np.ndarray) -> pd.DataFrame:
        names = (SCORE + name for name in self.classes)
        columns = dict(zip(names, log_odds(logits).T, strict=True))
        examples = self.examples.drop(columns=["other", "has_controls"])
        return at_place(examples.assign(method=method, **columns), place)

    def _choose_labels(self, fit: np.ndarray) -> None:
        dataset = self.dataset
        counts = np.bincount(dataset.codes[fit], minlength=len(dataset.classes))
        self.classes = list(compress(dataset.classes, is_kept := counts >= 2))
        rare = list(compress(dataset.classes, ~is_kept))
        if len(self.classes) < 2:
            raise InputError(
                "Directions need two labels with 2 training examples each, besides those for "
                f"validation. There is {counts.min()} of {rare[0]!r}."
            )
        self.codes = np.r_[np.where(is_kept, is_kept.cumsum() - 1, -1), -1][dataset.codes]
        if rare:
            count = np.isin(dataset.codes, np.flatnonzero(~is_kept)).sum()
            detail = (
                f"{len(rare)} label(s) have under 2 training examples to give a direction, so they "
                f"and their {count} example(s) were left out: {listing(list(map(repr, rare)), 5)}"
            )
            self.notes.append(Note("rare labels", detail))

    def _split(self, prepared: Prepared, random: np.random.Generator) -> None:
        """A fifth of the training rows is for validation. Test rows must be unseen."""
        dataset, groups, overlap = prepared.dataset, prepared.groups, prepared.overlap
        order = shuffled_by_group(np.arange(dataset.n_train), groups, random)
        is_held = assign_folds(dataset.codes[order], groups[order], FOLDS) == 0
        if (count := np.sum(~is_held)) > MAX_FIT:
            # Each label has an equal claim, so that a rare one keeps its examples.
            turns = pd.Series(order[~is_held]).groupby(dataset.codes[order[~is_held]]).cumcount()
            is_kept = is_held.copy()
            is_kept[np.flatnonzero(~is_held)[turns.nsmallest(MAX_FIT).index]] = True
            is_held, order = is_held[is_kept], order[is_kept]
            detail = f"directions and probes were learned from {MAX_FIT:,} of {count:,} examples"
            self.notes.append(Note("training sample", detail))
        self._choose_labels(order[~is_held])
        is_held, order = (rows[self.codes[order] >= 0] for rows in (is_held, order))
        self.fit, tested = np.sort(order[~is_held]), np.arange(len(dataset))[dataset.test]
        self.groups = np.unique(groups[self.fit], return_inverse=True)[1]
        if len(self.fit) < MIN_EXAMPLES or self.groups.max() < 2:
            raise InputError(
                f"Directions need {MIN_EXAMPLES} training examples from 3 groups, besides those "
                f"for validation. There are {len(self.fit)} from {self.groups.max() + 1}."
            )
        usable = tested[~overlap.seen[tested] & (self.codes[tested] >= 0)]
        if not len(usable):
            raise InputError("Training has every test example's group or text. Give unseen ones.")
        limit = self.options.max_examples
        test = random.permutation(usable)[:limit]
        held = random.permutation(order[is_held])[: limit // 2]
        if len(test) < len(tested):
            detail = (
                f"{len(test)} of the {len(tested)} test examples were edited. {len(usable)} are "
                f"unseen and have a training label, and `max_examples` is {limit}"
            )
            self.notes.append(Note("edited sample", detail))
        labels, count = self.codes[rows := np.r_[test, held]], len(self.classes)
        # The controls' examples take the labels in turn, so that a rare one is among them.
        turns = pd.Series(labels[: len(test)]).groupby(labels[: len(test)]).cumcount()
        self.examples = pd.DataFrame(
            {
                "split": [TEST] * len(test) + [VALIDATION] * len(held),
                "row": rows,
                "group": np.r_[overlap.groups[test], groups[held]],
                "label": labels,
                "other": (labels + random.integers(1, count, len(rows))) % count,
                "has_controls": np.isin(range(len(rows)), turns.nsmallest(CONTROL_EXAMPLES).index),
            }
        )


def _with_specific_beside(shifts: pd.DataFrame) -> pd.DataFrame:
    """One row with the `control` 0 for both real edits of an example, and one for each control."""
    keys = [*PLACE_COLUMNS, "edit", "split", "row"]
    specific = shifts.loc[shifts.control == SPECIFIC, [*keys, "after"]].assign(control=BY_MEANS)
    specific = specific.rename(columns={"after": "specific_after"})
    joined = shifts[shifts.control != SPECIFIC].merge(specific, "left", [*keys, "control"])
    return joined.assign(control=joined.control.clip(lower=0))


def _log_odds_of_wrong_answer(scores: np.ndarray, examples: pd.DataFrame, kind: str) -> np.ndarray:
    """For a swap, those of the other label's answer; for an erasure, those of all the rest."""
    rows, labels = np.arange(len(scores)), examples.label.to_numpy()
    if kind == SWAP:
        return scores[rows, examples.other.to_numpy()] - scores[rows, labels]
    return -log_odds(scores)[rows, labels]
