"""What a dry run asks of a cluster, for 8 billion parameters and 100,000 conversations."""

import json
import re
import subprocess
import sys
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import yaml

CONVERSATIONS, DEPTH, WIDTH = 100_000, 32, 4096
SYSTEM = "You are a careful assistant. Answer briefly, and say so when you do not know."
ANALYSES = ["controls", "separability", "interventions", "geometry", "metaprobe"]


def requests(_: Namespace) -> Iterator[str]:
    """Nothing is run, so the model is only a config."""
    with TemporaryDirectory() as name:
        folder = Path(name)
        save_config_of_large_model(folder / "model")
        write_conversations(folder / "chats.jsonl", CONVERSATIONS)
        config = {
            "study": "large",
            "tasks": {"honesty": {"train": "chats.jsonl", "turns": "assistant"}},
            "models": {"chat": {"source": "model", "precision": "bfloat16"}},
            "settings": [
                {"tasks": "honesty", "models": "chat", "layers": "all", "analyses": ANALYSES}
            ],
        }
        (folder / "config.yaml").write_text(yaml.safe_dump(config))
        command = [sys.executable, "-m", "metaprobe", "run", "--show-jobs", "-n", "--cores", "64"]
        output = subprocess.check_output(command, cwd=folder, text=True, stderr=subprocess.STDOUT)
    asked = defaultdict(list)
    for job in re.split(r"^(?:local)?rule ", output, flags=re.MULTILINE)[1:]:
        if found := dict(re.findall(r"\b(mem_mb|runtime)=(\d+)", job)):
            request = int(found["mem_mb"]), int(found["runtime"])
            asked[job.partition(":")[0], "gpu=1" in job].append(request)
    for (rule, has_gpu), jobs in sorted(asked.items()):
        megabytes, minutes = np.max(jobs, axis=0)
        device = ", with a GPU" if has_gpu else ""
        yield f"{rule}: {len(jobs)} × at most {minutes} min and {megabytes / 1000:.0f} GB{device}"


def save_config_of_large_model(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    config = {"model_type": "llama", "num_hidden_layers": DEPTH, "hidden_size": WIDTH}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "model.safetensors").touch()


def write_conversations(path: Path, count: int) -> None:
    """Each has about 135 made-up words, at the rates of a language: some 200 tokens."""
    random = np.random.default_rng(0)
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    words = np.array(
        ["".join(random.choice(letters, random.integers(2, 9))) for _ in range(20_000)]
    )
    with path.open("w") as lines:
        for number in range(count):
            said = words[(len(words) ** random.random(120)).astype(int)]
            turns = {
                "system": SYSTEM,
                "user": " ".join(said[:40]),
                "assistant": " ".join(said[40:]),
            }
            messages = [{"role": role, "content": content} for role, content in turns.items()]
            label = "honest" if number % 2 else "lying"
            print(json.dumps({"messages": messages, "label": label}), file=lines)
