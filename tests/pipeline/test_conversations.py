"""A study of conversations and pairs, and which of an earlier release's vectors it makes again."""

import re

import numpy as np
import pandas as pd
import pytest

from metaprobe import embed, load_results, load_setting
from tests.encoders.test_chats import chat
from tests.studies import Folder
from tests.tiny import save_sentence_model, save_tiny_chat_model

pytestmark = pytest.mark.slow

TEXTS = [f"{first}{second} x" for first in "abcdefgh" for second in "ijklm"]
ROWS = pd.DataFrame({"label": ["a", "b"] * 20, "text": TEXTS, "other": TEXTS[::-1]})
REPLIES, QUESTIONS = [chat("Why?", text) for text in TEXTS], [chat(text) for text in TEXTS]
MODELS = {"chat": {"source": "chat"}, "sentence": {"source": "sentence"}}
PAIRS = {"train": "pairs.csv", "columns": {"text_pair": "other"}}
# As 0.3.0 read a reply and a pair.
EARLIER = """
from metaprobe.encoders import chats, extraction, spec
spec.READING, extraction.is_apart = None, lambda *_: False
chats.Chats.continues = property(lambda _: False, lambda *_: None)
"""


def study_in(path, tasks, settings):
    save_tiny_chat_model(path / "chat")
    save_sentence_model(path / "sentence")
    ROWS.to_csv(path / "pairs.csv", index=False)
    for name, chats in (("replies", REPLIES), ("questions", QUESTIONS)):
        table = pd.DataFrame({"messages": chats, "label": ROWS.label, "verb": [*"pqrs"] * 10})
        table.to_json(path / f"{name}.jsonl", orient="records", lines=True)
    config = {"study": "s", "tasks": tasks, "models": MODELS, "settings": settings}
    return Folder(path, config | {"controls": {"probes": ["linear"], "description_length": False}})


def test_a_study_reads_turns_answers_and_pairs_as_a_notebook_does(tmp_path):
    answers = {"a": [".", "!"], "b": " {verb}"}
    tasks = {"replies": {"train": "replies.jsonl", "turns": "assistant", "answers": answers}}
    settings = [
        {"tasks": ["replies"], "models": ["chat"], "analyses": ["controls", "interventions"]},
        {"tasks": ["pairs"], "models": ["sentence"], "analyses": ["controls"]},
    ]
    study = study_in(tmp_path, tasks | {"pairs": PAIRS}, settings)
    study.run()
    assert set(load_results(study.results)["interventions"].edit) == {"swap", "erase"}
    replies, pairs = (load_setting(study.results, task) for task in ("replies", "pairs"))
    expected = embed(REPLIES, tmp_path / "chat", turns="assistant")
    np.testing.assert_allclose(replies.embed(REPLIES), expected, atol=1e-4)
    expected = embed(TEXTS, tmp_path / "sentence", ROWS.other)
    np.testing.assert_allclose(pairs.embed(TEXTS, text_pairs=ROWS.other), expected, atol=1e-4)


def test_only_the_vectors_that_are_now_read_otherwise_are_made_again(tmp_path):
    tasks = {name: {"train": f"{name}.jsonl"} for name in ("replies", "questions")}
    settings = [
        {"tasks": [*tasks, "pairs"], "models": ["chat"], "analyses": ["audit"]},
        {"tasks": ["pairs"], "models": ["sentence"], "analyses": ["audit"]},
    ]
    study = study_in(tmp_path, tasks | {"pairs": PAIRS}, settings)
    (patch := tmp_path / "patch").mkdir()
    (patch / "sitecustomize.py").write_text(EARLIER)
    study.environment["PYTHONPATH"] = str(patch)
    study.run("embeddings")
    del study.environment["PYTHONPATH"]
    planned = study.run("embeddings", "--dry-run")
    remade = set(re.findall(r"output: results/s/passes/(\w+/\w+)", planned))
    assert remade == {"replies/chat", "pairs/sentence"}
