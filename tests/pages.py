"""The studies whose reports the browser tests open, besides the tiny one."""

import csv

import numpy as np
import yaml

from tests.studies import HOSTILE, ROOT, Folder
from tests.tiny import blobs, save_tiny_model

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
