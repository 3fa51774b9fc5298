"""The studies whose reports the browser tests open, besides the tiny one."""

import csv

import numpy as np
import pandas as pd
import yaml

from tests.analyses.interventions import known_model as known
from tests.studies import HOSTILE, ROOT, Folder
from tests.tiny import blobs, save_tiny_chat_model, save_tiny_model

LARGE = {
    "study": "large",
    "tasks": {
        "deep": {"train": "deep.npz", "tests": {"surface": "moved.npz"}},
        "wide": {"train": "wide.npz", "test": "wide test.npz"},
        "noisy": {"train": "noisy.csv"},
    },
    "models": {"small": {"source": "model"}},
    "settings": [
        {"tasks": ["deep"], "analyses": ["separability", "geometry", "metaprobe"]},
        {"tasks": ["wide"], "analyses": ["geometry", "audit", "metaprobe"]},
        {"tasks": ["noisy"], "models": ["small"], "analyses": ["geometry", "audit", "metaprobe"]},
    ],
    "metaprobe": {"weights": "soft"},
}


SITES = {
    "study": "sites",
    "tasks": {
        "letters": {"train": "letters.csv", "answers": known.ANSWERS, "test_fraction": 0.35},
        "pairs": {"train": "pairs.csv", "columns": {"corrupt": "corrupt"}},
        "sizes": {"train": "sizes.csv", "target": "continuous"},
        "topics": {
            "train": "topics.csv",
            "tests": {"shouted": "shouted.csv"},
            "test_fraction": 0.4,
        },
    },
    "models": {
        "known": {"source": "known", "sentence_pooling": "last"},
        "chat": {"source": "chat", "sentence_pooling": "mean"},
        "encoder": {"source": "encoder", "sentence_pooling": "mean"},
    },
    "settings": [
        {
            "tasks": "letters",
            "models": "known",
            "layers": [0, 1],
            "sites": ["residual", "mlp", "heads"],
            "analyses": ["controls", "interventions"],
        },
        {
            "tasks": "pairs",
            "models": "chat",
            "layers": [1, 2],
            "sites": ["residual", "mlp", "heads"],
            "analyses": "patching",
        },
        {
            "tasks": ["sizes", "topics"],
            "models": ["encoder", "chat"],
            "layers": [0, 1],
            "analyses": "controls",
        },
    ],
    "controls": {
        "seeds": 1,
        "probes": ["linear"],
        "random_model": False,
        "description_length": False,
    },
}


def sites(path):
    """Heads, MLPs, patching, a continuous target, and a text task with 40 labels."""
    known.save(path / "known")
    save_tiny_chat_model(path / "chat")
    save_tiny_model(path / "encoder")
    random = np.random.default_rng(0)
    words = ["".join(letters) for letters in random.choice(list("abcdefgh"), (400, 6))]
    topics = [f"topic {row % 40}" for row in range(400)]
    about = [f"{word} {chr(48 + row % 40)}" for row, word in enumerate(words)]
    tables = {
        "letters": {"text": known.TEXTS, "label": known.USED},
        "pairs": {
            "text": [f"cat {n} is:" for n in range(10)],
            "corrupt": [f"dog {n} is:" for n in range(10)],
            "answer": "x",
            "wrong": "z",
        },
        "sizes": {
            "text": words,
            "label": [word.count("a") + random.normal(0, 0.2) for word in words],
        },
        "topics": {"text": about, "label": topics},
        "shouted": {"text": [text.upper()[::-1] for text in about[:120]], "label": topics[:120]},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(path / f"{name}.csv", index=False)
    return Folder(path, SITES)


def demo(path):
    return Folder(path, yaml.safe_load((ROOT / "config/config.yaml").read_text()))


def large(path):
    """27 settings, 25 layers, 1000 labels, hostile text, and over 200 warnings."""
    X, y = blobs(0, n=40, width=24)
    layers = np.stack([X + (2 - layer / 12) * np.roll(X, 60, axis=0)[::-1] for layer in range(25)])
    np.savez(path / "deep.npz", X=layers, y=y)
    np.savez(path / "moved.npz", X=layers[:, ::3] + 0.1, y=np.roll(y[::3], 13))
    random, labels = np.random.default_rng(0), np.array([f"label {n}" for n in range(1000)])
    centres = random.normal(size=(1000, 16))
    for name, codes in (("wide", np.arange(3000) % 1000), ("wide test", np.arange(0, 1000, 10))):
        vectors = centres[codes] + 0.1 * random.normal(size=(len(codes), 16))
        codes[2990:] -= 500  # ten wrong training labels
        np.savez(path / f"{name}.npz", X=vectors, y=labels[codes])
    save_tiny_model(path / "model")
    rows = [(f"{label} number {n}", label) for label in HOSTILE for n in range(10)]
    rows += [(f"twice {n}", HOSTILE[(n + shift) % 6]) for n in range(300) for shift in (0, 1)]
    with (path / "noisy.csv").open("w", newline="") as table:
        csv.writer(table).writerows([("text", "label"), *rows])
    return Folder(path, LARGE)
