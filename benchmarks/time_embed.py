"""Times one way of embedding, in a process of its own, so that any release can be on its path."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

from metaprobe import embed

BATCH_TOKENS = 1024


@torch.no_grad()
def with_transformers(texts: list[str], model: Any, tokenizer: Any, work: dict) -> np.ndarray:
    """A decoder's last token or an encoder's first, in padded batches that are sorted by length."""
    texts = [work.get("template", "{text}").format(text=text) for text in texts]
    if work.get("chat"):
        chats = [[{"role": "user", "content": text}] for text in texts]
        texts = tokenizer.apply_chat_template(chats, tokenize=False, add_generation_prompt=True)
    ids = tokenizer(texts, add_special_tokens=not work.get("chat"))["input_ids"]
    waiting = sorted(range(len(ids)), key=lambda row: -len(ids[row]))
    vectors = np.empty((len(work["layer"]), len(ids), model.config.hidden_size), np.float32)
    while waiting:
        size = max(1, BATCH_TOKENS // len(ids[waiting[0]]))
        rows, waiting = waiting[:size], waiting[size:]
        inputs = tokenizer.pad({"input_ids": [ids[row] for row in rows]}, padding_side="right")
        inputs = inputs.convert_to_tensors("pt")
        states = model(**inputs, output_hidden_states=True).hidden_states
        pooled = (inputs["attention_mask"].sum(1) - 1) * (tokenizer.cls_token is None)
        for out, layer in zip(vectors, work["layer"], strict=True):
            out[rows] = states[layer][range(len(rows)), pooled]
    return vectors


def with_metaprobe(texts: list[str], model: Any, tokenizer: Any, work: dict) -> np.ndarray:
    return embed(texts, model, tokenizer=tokenizer, **work)


if __name__ == "__main__":
    folder, way = Path(sys.argv[1]), sys.argv[2]
    run = with_transformers if way == "transformers" else with_metaprobe
    for path in sorted(folder.glob("*.json")):
        source, texts, work = json.loads(path.read_bytes())
        model = AutoModel.from_pretrained(source, dtype=torch.float32, use_cache=False).eval()
        tokenizer = AutoTokenizer.from_pretrained(source)
        run(texts[:1], model, tokenizer, work)  # so that nothing is imported while it is timed
        started = time.perf_counter()
        vectors = run(texts, model, tokenizer, work)
        seconds = time.perf_counter() - started
        np.savez(path.with_suffix(f".{way}.npz"), vectors=np.asarray(vectors), seconds=seconds)
