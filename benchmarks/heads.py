"""Sweeping GPT-2's 144 heads, against one full forward pass for each head's edit."""

import subprocess
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks import indirect_object
from benchmarks.common import timed
from metaprobe import embed
from metaprobe.analyses.interventions import SWAP, Options
from metaprobe.analyses.interventions.edits import BY_MEANS, SiteEdits
from metaprobe.analyses.interventions.measures import Experiment, Sweep
from metaprobe.data.in_memory import read_texts
from metaprobe.data.preparation import prepare
from metaprobe.encoders.arguments import spec_of
from metaprobe.encoders.loading import held_encoder
from metaprobe.encoders.sites import Site
from metaprobe.foundation.places import SITES, Place


def sweep(options: Namespace) -> Iterator[str]:
    """Each side swaps each head at the last token of the same examples, with no controls."""
    model = AutoModelForCausalLM.from_pretrained("gpt2").eval()
    tokenizer = AutoTokenizer.from_pretrained("gpt2")
    texts, labels = indirect_object.examples()
    dataset = replace(read_texts(texts, None), labels=np.array(labels, object))
    dataset = dataset.select(train=np.arange(64), test=np.arange(64, 80))
    with held_encoder(model, tokenizer, spec_of(model, tokenizer, None, {}), None, False) as held:
        no_controls = Options.model_construct(controls=0)
        experiment = Experiment(held, prepare(dataset), indirect_object.ANSWERS, no_controls, 0)
        examples = experiment.examples = experiment.examples.query("split == 'test'")
        sites, codes = [Site("heads", layer) for layer in range(12)], dataset.codes[experiment.fit]
        read = experiment.passes.activations(experiment.fit, sites)
        edits = [SiteEdits(own, codes, experiment.groups, 0, 0) for own in read]
        sweeps = [
            Sweep(
                SWAP,
                {site: own},
                [Place("gpt2", "heads", site.layer, head) for head in range(12)],
                with_specific=False,
            )
            for site, own in zip(sites, edits, strict=True)
        ]
        ours, (shifts, *_) = timed(experiment.run, sweeps)
    shifts = shifts[shifts.control == BY_MEANS]
    found = shifts.pivot(index=["layer", "head"], columns="row", values="after")
    found = found[examples.row].to_numpy()

    texts = [texts[row] for row in examples.row]
    means = torch.stack([own.means for own in edits])  # (layers, labels, heads, width)
    own, other = (examples[name].to_numpy(copy=True) for name in ("label", "other"))
    answers = np.array([tokenizer.encode(f" {name}")[0] for name in dataset.classes])
    case = {
        "ids": tokenizer(texts, return_tensors="pt").input_ids,
        "directions": torch.nn.functional.normalize(means[:, other] - means[:, own], dim=3),
        "ends": means[:, other],
        "answers": torch.tensor(answers[np.c_[own, other]]),
    }
    plain, expected = timed(_full_passes, model, case)
    yield (
        f"144 heads on {len(texts)} examples: {ours:.1f} s, against {plain:.1f} s for full passes: "
        f"{plain / ours:.0f}×; log odds differ by at most {np.abs(found - expected).max():.0e}"
    )
    if options.transformer_lens:
        lens = _in_transformer_lens(options.transformer_lens, case)
        yield (
            f"TransformerLens: {lens['seconds']:.1f} s, {lens['seconds'] / ours:.0f}×; log odds "
            f"differ by at most {np.abs(found - lens['odds']).max():.0e}"
        )
        for site in SITES:
            vectors = embed(texts, model, tokenizer=tokenizer, site=site, layer="0-11")
            gap = np.abs(vectors - lens[site]).max() / np.abs(lens[site]).max()
            yield f"{site}: activations differ from its own by at most {gap:.0e} of the largest"


@torch.no_grad()
def _full_passes(model: Any, case: dict[str, Tensor]) -> np.ndarray:
    """(heads, examples): the log odds of the other answer. The examples share each pass."""

    def swap(layer: int, head: int, _module: Any, arguments: tuple) -> None:
        states = arguments[0][:, -1, 64 * head : 64 * (head + 1)]
        direction = case["directions"][layer, :, head]
        step = torch.linalg.vecdot(case["ends"][layer, :, head] - states, direction)
        states += step[:, None] * direction

    found = []
    for layer, head in np.ndindex(12, 12):
        projection = model.transformer.h[layer].attn.c_proj
        with projection.register_forward_pre_hook(partial(swap, layer, head)):
            found.append(model(case["ids"]).logits[:, -1].gather(1, case["answers"]).diff())
    return torch.stack(found)[..., 0].numpy()


def _in_transformer_lens(python: str, case: dict[str, Tensor]) -> dict[str, np.ndarray]:
    with TemporaryDirectory() as folder:
        given, found = Path(folder, "input.pt"), Path(folder, "output.npz")
        torch.save(case, given)
        subprocess.run([python, "benchmarks/time_lens.py", str(given), str(found)], check=True)
        return dict(np.load(found))
