"""GPT-2's maps of layers by tokens and of heads by tokens, against a full pass for each cell."""

import subprocess
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.common import in_new_process, timed
from benchmarks.time_probe import peak_bytes
from metaprobe import patch
from metaprobe.data.catalogue import BUNDLED

PAIRS = 8
TIMED_CELLS = (
    100  # for the baselines, whose time is scaled up. A full pass takes as long for any cell
)


def maps(options: Namespace) -> Iterator[str]:
    """The corrupt texts have three other names, so they differ from their second token on."""
    model, tokenizer, given = _task(PAIRS)
    ids = [tokenizer(list(texts), return_tensors="pt").input_ids for texts in given[:2]]
    answers = [[tokenizer.encode(f" {name}")[0] for name in names] for names in given[2:]]
    case: dict[str, Any] = {"clean": ids[0], "corrupt": ids[1], "answers": torch.tensor(answers).T}
    run = partial(patch, given[0], given[1], model, given[2], given[3], tokenizer=tokenizer)
    run(layer=0, position="last")  # so that nothing is imported while it is timed
    for site in ("residual", "heads"):
        ours, patched = timed(partial(run, site=site, layer="0-11"))
        table = patched.table
        timed_rows = table[table.exact & (table["shift"] != 0)].sample(TIMED_CELLS, random_state=0)
        cells = timed_rows.assign(head=timed_rows["head"].fillna(-1))[["layer", "head", "position"]]
        case["cells"] = torch.tensor(cells.astype(int).to_numpy())
        peers = {"full passes": timed(_full_passes, model, case)}
        if options.transformer_lens:
            peers["TransformerLens"] = _in_transformer_lens(options.transformer_lens, case)
        yield f"{site}: {len(table)} cells, of which {table.exact.sum()} are exact, in {ours:.1f} s"
        for name, (seconds, effects) in peers.items():
            seconds *= len(table) / len(cells)
            error = np.abs(timed_rows.effect - effects).max()
            yield f"  {name}: {seconds:.0f} s, {seconds / ours:.1f}×; effects differ by {error:.0e}"
    yield _missed(table, run)


def _missed(table: pd.DataFrame, run: Any) -> str:
    """The truth comes from patching every cell."""
    with mock.patch.multiple("metaprobe.analyses.patching.measures", FEWEST=10**6, MOST=10**6):
        sizes = run(site="heads", layer="0-11").table.effect.abs()
    large = sizes > 0.05
    return (
        f"{(large & table.exact).sum()} of the {large.sum()} cells over 5% of the gap were exact; "
        f"the largest that was not is {sizes[~table.exact].max():.1%}"
    )


def memory(_: Namespace) -> Iterator[str]:
    """What patching adds to the peak of a process that holds GPT-2."""
    for pairs, layers in ((96, "10"), (384, "10"), (96, "8-11")):
        added = in_new_process(_added_memory, pairs, layers)
        yield f"{pairs} pairs, the heads of layer(s) {layers}: {added / 1e9:.2f} GB"


def _added_memory(pairs: int, layers: str) -> float:
    model, tokenizer, given = _task(pairs)
    model(**tokenizer("Weights are read when they are first used", return_tensors="pt"))
    before = psutil.Process().memory_info().rss
    options: dict = {"site": "heads", "layer": layers, "position": "last", "max_pairs": pairs}
    patch(given[0], given[1], model, given[2], given[3], tokenizer=tokenizer, **options)
    return peak_bytes() - before


def _task(count: int) -> tuple[Any, Any, tuple]:
    table = pd.read_csv(BUNDLED / "indirect-object.train.tsv", sep="\t")
    table = table.iloc[np.arange(count) * 5 % len(table)]
    corrupt = [
        " ".join(["When", "Ben", "and", "Sam", *words[4:8], "Eric", *words[9:]])
        for words in table.clean.str.split()
    ]
    model = AutoModelForCausalLM.from_pretrained("gpt2").eval()
    return (
        model,
        AutoTokenizer.from_pretrained("gpt2"),
        (table.clean, corrupt, table.answer, table.wrong),
    )


@torch.no_grad()
def _full_passes(model: Any, case: dict[str, Tensor]) -> np.ndarray:
    """Each cell's effect. The pairs share each pass."""

    def log_odds(ids: Tensor) -> Tensor:
        return -model(ids).logits[:, -1].gather(1, case["answers"]).diff().mean()

    def restore(head: int, position: int, module: Any, arguments: tuple) -> tuple:
        states, part = (
            arguments[0].clone(),
            slice(None) if head < 0 else slice(64 * head, 64 * head + 64),
        )
        states[:, position, part] = kept[module][:, position, part]
        return states, *arguments[1:]

    blocks, kept = model.transformer.h, {}
    modules = [b if case["cells"][0, 1] < 0 else b.attn.c_proj for b in blocks]
    hooks = [
        m.register_forward_pre_hook(lambda m, given: kept.update({m: given[0]})) for m in modules
    ]
    clean = log_odds(case["clean"])
    for hook in hooks:
        hook.remove()
    corrupt, found = log_odds(case["corrupt"]), []
    for layer, head, position in case["cells"].tolist():
        with modules[layer].register_forward_pre_hook(partial(restore, head, position)):
            found.append((log_odds(case["corrupt"]) - corrupt) / (clean - corrupt))
    return np.array(found)


def _in_transformer_lens(python: str, case: dict[str, Tensor]) -> tuple[float, np.ndarray]:
    with TemporaryDirectory() as folder:
        given, found = Path(folder, "input.pt"), Path(folder, "output.npz")
        torch.save(case, given)
        script = Path(__file__).with_name("time_lens_patching.py")
        subprocess.run([python, str(script), str(given), str(found)], check=True)
        with np.load(found) as stored:
            return float(stored["seconds"]), stored["effects"]
