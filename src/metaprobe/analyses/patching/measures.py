"""Patching one model on one task's pairs, and keeping each cell's effect with its error."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple, cast

import numpy as np
import pandas as pd
import torch

from metaprobe.analyses.patching import Options
from metaprobe.analyses.patching.asking import PairAnswers
from metaprobe.analyses.patching.passes import PairBatch, Patch, Unit, shape_of
from metaprobe.analyses.patching.positions import Alignment, Links, positions_of
from metaprobe.data.dataset import Dataset
from metaprobe.encoders.huggingface import HuggingFaceEncoder
from metaprobe.encoders.replay import sound_shortcuts
from metaprobe.encoders.sites import Site
from metaprobe.encoders.spellings import require_said
from metaprobe.foundation.arrays import first_seen
from metaprobe.foundation.errors import InputError, Note
from metaprobe.foundation.places import Place
from metaprobe.foundation.progress import progress
from metaprobe.report.places import with_whole_numbers
from metaprobe.statistics.ratios import ratios_of_means

BATCH_TOKENS = 1024  # of the pairs whose states are held at once
# Of a layer's heads by positions, these are patched exactly: the cells that are estimated at this
# share of the gap or more, within these bounds on their number; and a random sample of the rest.
LARGE, FEWEST, MOST, SAMPLED = 0.005, 4, 40, 5
RANDOM_SETS = 20
LEAST_GAP = 0.1  # of all the pairs' mean gap, for that of the pairs which have one role


class Cell(NamedTuple):
    """What one patch replaces: these units at the position with this number."""

    units: tuple[Unit, ...]
    position: int


class Tracing:
    """One model on one task.

    Attributes
    ----------
    pairs : for each pair that is patched, its `row` and `group`, numbers for its two texts, and
        their log odds of the right answer, `clean` and `corrupt`, once anything is measured.
    """

    def __init__(
        self, encoder: HuggingFaceEncoder, dataset: Dataset, options: Options, seed: int
    ) -> None:
        self.encoder, self.seed, self.restores = encoder, seed, options.mode == "restore"
        count, self.notes = len(dataset) // 2, list[Note]()
        rows = np.sort(np.random.default_rng(seed).permutation(count)[: options.max_pairs])
        if len(rows) < count:
            detail = f"a random {len(rows)} of the {count} pairs were patched, as `max_pairs` says"
            self.notes.append(Note("patched sample", detail))
        dataset = dataset.select(train=np.r_[2 * rows, 2 * rows + 1])
        self.answers = PairAnswers(encoder, dataset)
        self.positions, notes = positions_of(self.answers, dataset, options.position)
        self.notes += self.answers.notes + notes
        require_said(self.answers, range(0, len(dataset), 2))
        self.shortcuts = self._sound_shortcuts()
        texts = first_seen(tuple(t.id for t in q.tokens) for q in self.answers.questions)
        columns = {"row": rows, "group": first_seen(dataset.columns["groups"][::2])}
        columns |= {"clean_text": texts[::2], "corrupt_text": texts[1::2]}
        self.pairs = pd.DataFrame(columns).assign(clean=np.nan, corrupt=np.nan)

    def measure(self, places: Sequence[Place]) -> pd.DataFrame:
        """A row for each cell of these layers of one site."""
        sites = [Site(place.site, cast(int, place.layer)) for place in places]
        heads = range(self.encoder.runner.n_heads) if sites[0].kind == "heads" else [None]
        every = list(product(range(len(sites)), heads, range(len(self.positions))))
        cells = [Cell(((sites[k], head),), position) for k, head, position in every]
        changes = np.zeros((len(cells), len(self.pairs)), np.float32)
        is_exact, columns = np.ones(len(cells), bool), {}
        if sites[0].kind == "heads" and len(self.positions) > 1:
            changes = self._estimates(sites).reshape(changes.shape)
            columns["estimate"] = self._effects(cells, changes).effect
            is_exact, columns["is_sampled"] = self._choose_exact(sites, cells, changes)
        changes[is_exact] = self._changes([cells[k] for k in np.flatnonzero(is_exact)])
        where = pd.DataFrame([places[k]._replace(head=head).columns() for k, head, _ in every])
        found = self._effects(cells, changes).assign(exact=is_exact, **columns)
        return with_whole_numbers(where.join(found))

    def measure_together(self, place: Place, heads: Sequence[tuple[int, int]]) -> pd.DataFrame:
        """A row for each position, with the range of the effects of random sets of other heads."""
        runner, random = self.encoder.runner, np.random.default_rng(self.seed)
        every = list(product(range(runner.depth), range(runner.n_heads)))
        if unknown := [head for head in heads if head not in every]:
            raise InputError(
                f"`together` has the head {unknown[0]}, and {self.encoder.spec.name} has the "
                f"layers 0 to {runner.depth - 1}, with the heads 0 to {runner.n_heads - 1}."
            )
        others = [head for head in every if head not in heads]
        count = RANDOM_SETS if len(others) >= len(heads) else 0
        sets = [heads, *(random.permutation(others)[: len(heads)].tolist() for _ in range(count))]
        cells = [
            Cell(tuple((Site("heads", layer), head) for layer, head in members), position)
            for members, position in product(sets, range(len(self.positions)))
        ]
        found = self._effects(cells, self._changes(cells))
        real, controls = found[: len(self.positions)], found[len(self.positions) :]
        of_controls = controls.groupby("position").effect
        table = real.assign(
            **place.all_layers.columns(),
            exact=True,
            together=", ".join(f"{layer}.{head}" for layer, head in sorted(heads)),
            control_low=real.position.map(of_controls.min()),
            control_high=real.position.map(of_controls.max()),
        )
        return table.astype({"layer": "Int64", "head": "Int64"})

    def _effects(self, cells: Sequence[Cell], changes: np.ndarray) -> pd.DataFrame:
        """Each cell's effect, over the pairs that have its position.

        `changes` is (cells, pairs), towards the other text's answer.
        """
        parts, at = [], np.array([cell.position for cell in cells])
        mean_gap = (self.pairs.clean - self.pairs.corrupt).mean()
        for number, position in enumerate(self.positions):
            has_it = np.array(list(map(bool, position.links)))
            pairs, moved = self.pairs[has_it], changes[at == number][:, has_it]
            texts, gaps = pairs[["clean_text", "corrupt_text"]], pairs.clean - pairs.corrupt
            if gaps.mean() * mean_gap < LEAST_GAP * mean_gap**2:
                gaps = 0 * gaps  # these few pairs have next to no gap to take a share of
            ratios = ratios_of_means(moved, *(c.to_numpy() for c in (gaps, texts, pairs.group)))
            columns = {"position": position.name, "token": position.words}
            found = {"effect": ratios.values, "error": ratios.errors, "shift": moved.mean(axis=1)}
            counts = {"pairs": len(pairs), "groups": ratios.groups, "is_last": position.is_last}
            parts.append(pd.DataFrame(columns | found | counts, np.flatnonzero(at == number)))
        mode = "restore" if self.restores else "break"
        return pd.concat(parts).sort_index().assign(mode=mode, is_decoder=self.encoder.is_causal)

    def _choose_exact(
        self, sites: Sequence[Site], cells: Sequence[Cell], estimates: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Which cells to patch, and which of those are the random sample. Each layer is on its own.

        A cell whose estimates are all 0, as where the texts are still the same, is patched too.
        """
        has_it = np.array([list(map(bool, position.links)) for position in self.positions])
        gaps = has_it @ (self.pairs.clean - self.pairs.corrupt).abs().to_numpy()
        sizes = np.abs(estimates.sum(axis=1)) / (gaps[[cell.position for cell in cells]] + 1e-9)
        is_exact = np.count_nonzero(estimates, axis=1) == 0
        is_sampled = np.zeros(len(cells), bool)
        for site, numbers in zip(sites, np.split(np.arange(len(cells)), len(sites)), strict=True):
            ranked = sorted(numbers[~is_exact[numbers]], key=lambda k: -sizes[k])
            count = np.clip(np.sum(sizes[numbers] >= LARGE), FEWEST, MOST)
            random = np.random.default_rng([self.seed, site.layer])
            sample = random.permutation(np.array(sorted(ranked[count:]), int))[:SAMPLED]
            is_exact[ranked[:count]] = is_exact[sample] = is_sampled[sample] = True
        return is_exact, is_sampled

    def _changes(self, cells: Sequence[Cell]) -> np.ndarray:
        """(cells, pairs): how far each patch moves the log odds towards the other text's."""
        found = np.zeros((len(cells), len(self.pairs)), np.float32)
        sites = sorted({site for cell in cells for site, _ in cell.units})

        def run(members: list[int], batch: PairBatch) -> None:
            patches = [
                Patch(k, cell.units, self._links(cell.position, pair))
                for cell in cells
                for k, pair in enumerate(members)
            ]
            found[:, members] = batch.changes(patches).reshape(len(cells), -1)

        self._for_each_batch(run, sites, "patching")
        return found if self.restores else -found

    def _estimates(self, sites: Sequence[Site]) -> np.ndarray:
        shape = len(sites), self.encoder.runner.n_heads, len(self.positions), len(self.pairs)
        found = np.zeros(shape, np.float32)

        def run(members: list[int], batch: PairBatch) -> None:
            links = [[self._links(k, pair) for pair in members] for k in range(shape[2])]
            found[..., members] = batch.estimates(sites, links)

        self._for_each_batch(run, sites, "estimating")
        return found if self.restores else -found

    def _links(self, position: int, pair: int) -> Links:
        """From the source's tokens to the target's."""
        links = self.positions[position].links[pair]
        return links if self.restores else [(corrupt, clean) for clean, corrupt in links]

    def _for_each_batch(
        self, use: Callable[[list[int], PairBatch], None], sites: Sequence[Site], work: str
    ) -> None:
        """Each batch is freed before the next is made."""
        clean, corrupt = self.answers.questions[::2], self.answers.questions[1::2]
        sources, targets = (clean, corrupt) if self.restores else (corrupt, clean)
        sides = ["clean", "corrupt"] if self.restores else ["corrupt", "clean"]
        alike = defaultdict(list)
        for pair, (source, target) in enumerate(zip(sources, targets, strict=True)):
            alike[len(source.tokens), *shape_of(target)].append(pair)
        with progress(work, total=len(clean)) as bar:
            for (source_length, length, sequences, _), pairs in alike.items():
                size = max(1, BATCH_TOKENS // (max(source_length, length) * sequences))
                for start in range(0, len(pairs), size):
                    members = pairs[start : start + size]
                    given, run = ([side[k] for k in members] for side in (sources, targets))
                    batch = PairBatch(self.answers, given, run, sites, self.shortcuts)
                    plain = torch.stack([batch.source.plain, batch.target.plain], dim=1)
                    self.pairs.loc[members, sides] = plain.double().numpy()
                    use(members, batch)
                    del batch
                    bar.update(len(members))

    def _sound_shortcuts(self) -> set[str]:
        """They are tried on the longest pair, at its first changed token and at its last."""
        questions, site = self.answers.questions, Site("residual", self.encoder.runner.depth // 2)
        row = max(range(0, len(questions), 2), key=lambda row: len(questions[row + 1].tokens))
        aligned = Alignment(clean := questions[row], corrupt := questions[row + 1])

        def tried(shortcuts: set[str]) -> torch.Tensor:
            batch = PairBatch(self.answers, [clean], [corrupt], [site], shortcuts)
            each = ([(aligned.start, aligned.start)], aligned.last)
            changes = [batch.changes([Patch(0, [(site, None)], links)])[0] for links in each]
            return batch.target.plain + torch.tensor([0, *changes])

        return sound_shortcuts(self.encoder, tried)
