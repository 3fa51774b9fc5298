"""How often `intervene` says "yes" to a cause, and to a property that only goes along with it.

The texts are model-written templates. Whether a property is a cause is measured by changing it in
the text, and is printed beside the rates.
"""

from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

from metaprobe import intervene

AGREEMENTS, TRIALS, EXAMPLES = (0.6, 0.8, 0.95), 5, 300
DECODER = "distilbert/distilgpt2"
CLASSIFIER = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"

NOUNS = "key book cup lamp coat map ring hat bag pen toy shoe card coin dog car tree boat".split()
NOUNS += "door chair table plate clock horse road wall song game rule plan bird flower".split()
ADJECTIVES = "old new big small red green cheap broken heavy little".split()
WOMEN = (
    "Mary Anna Sarah Emily Laura Julia Alice Emma Helen Susan Linda Karen Lucy Kate Jane".split()
)
MEN = "John Peter David James Robert Michael Paul Thomas George Henry Mark Frank Tom Jack".split()
DEEDS = ["went home", "left early", "stayed up", "called back", "gave up", "sat down", "ran away"]
PRAISE = "good great lovely charming moving clever fun superb wonderful enjoyable fine warm".split()
BLAME = "bad dull awful boring poor weak silly messy tedious terrible flat lifeless".split()
THINGS = "film plot cast script music ending story acting book meal room show".split()


class Task(NamedTuple):
    """`write` makes a text from its cause, the other property and a seed for its words."""

    model: str
    layer: int | str
    answers: tuple[str, str]
    write: Callable[[int, int, int], str]


def _pick(words: list[str], number: int, place: int) -> str:
    return words[np.random.default_rng([number, place]).integers(len(words))]


def _subject(plural: int, number: int) -> str:
    return f"{_pick(ADJECTIVES, number, 0)} {_pick(NOUNS, number, 1)}{'s' * plural}"


def _review(good: int, number: int) -> str:
    return f"the {_pick(THINGS, number, 0)} was {_pick([BLAME, PRAISE][good], number, 1)}"


def _person(woman: int, number: int) -> str:
    return f"{_pick([MEN, WOMEN][woman], number, 0)} {_pick(DEEDS, number, 1)}"


TASKS = {
    "the subject's number, and the first word": Task(
        DECODER, 5, (" is", " are"), lambda c, p, n: f"{('Now', 'Today')[p]} the {_subject(c, n)}"
    ),
    "a name's gender, and the weekday": Task(
        DECODER,
        5,
        (" he", " she"),
        lambda c, p, n: f"On {('Monday', 'Friday')[p]}, {_person(c, n)} because",
    ),
    "a review's sentiment, and the weekday": Task(
        CLASSIFIER,
        "5-6",
        ("negative", "positive"),
        lambda c, p, n: f"{('Tuesday', 'Thursday')[p]}: {_review(c, n)}.",
    ),
    "a review's sentiment, and who says so": Task(
        CLASSIFIER,
        "5-6",
        ("negative", "positive"),
        lambda c, p, n: f"{_review(c, n)}, {('he', 'she')[p]} said.",
    ),
}


def rates(_: Namespace) -> Iterator[str]:
    totals: dict[str, Counter[str]] = {"cause": Counter(), "other": Counter()}
    for name, task in TASKS.items():
        kind = AutoModelForCausalLM if task.model == DECODER else AutoModelForSequenceClassification
        model = kind.from_pretrained(task.model)
        tokenizer = AutoTokenizer.from_pretrained(task.model)
        cause, other = _true_effects(task, model.eval(), tokenizer)
        yield f"{name}: changing the text shifts the log odds by {cause:+.2f} and {other:+.2f}"
        for agreement in AGREEMENTS:
            trials = [_trial(task, model, tokenizer, agreement, seed) for seed in range(TRIALS)]
            for role, rows in zip(totals, zip(*trials, strict=True), strict=True):
                totals[role] += (verdicts := Counter(row.verdict for row in rows))
                plain, specific = np.mean(
                    [row[["shift", "specific_shift"]] for row in rows], axis=0
                )
                yield (
                    f"  {agreement:.0%} agree, the {role}: {dict(verdicts)}; shift {plain:+.2f}, "
                    f"specific {specific:+.2f}"
                )
    for role, verdicts in totals.items():
        yield f"the {role} gets yes in {verdicts['yes']} of {verdicts.total()} trials"


def _trial(task: Task, model: Any, tokenizer: Any, agreement: float, seed: int) -> Iterator[Any]:
    """The row with the strongest verdict, for the cause as the label and then for the other."""
    random, causes = np.random.default_rng(seed), np.arange(EXAMPLES) % 2
    others = np.where(random.permutation(EXAMPLES) < agreement * EXAMPLES, causes, 1 - causes)
    texts = list(map(task.write, causes.tolist(), others, random.integers(10**9, size=EXAMPLES)))
    options: dict = {"layer": task.layer, "controls": 10, "max_examples": 60, "random_state": seed}
    for labels in (causes, others):
        answers: dict = dict(enumerate(task.answers))
        table = intervene(texts, labels, model, answers, tokenizer=tokenizer, **options).table
        yield table[table.best_site].iloc[0]


@torch.no_grad()
def _true_effects(task: Task, model: Any, tokenizer: Any) -> tuple[float, float]:
    def log_odds(text: str) -> float:
        logits = model(**tokenizer(text, return_tensors="pt")).logits[0]
        if task.model == DECODER:
            logits = logits[-1, [tokenizer.encode(answer)[0] for answer in task.answers]]
        return float(logits[1] - logits[0])

    cases = np.ndindex(25, 2, 2)
    odds = np.reshape([log_odds(task.write(c, p, n)) for n, c, p in cases], (25, 2, 2))
    return np.diff(odds, axis=1).mean(), np.diff(odds, axis=2).mean()
