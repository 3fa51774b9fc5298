"""The answers that open the report: each is a verdict on one of a researcher's questions."""

from collections.abc import Iterable, Sequence
from enum import Enum
from functools import partial
from textwrap import fill
from typing import NamedTuple

from metaprobe.foundation.places import Place
from metaprobe.report.wording import printable

HEADING = "Findings\n========\n"  # in findings.txt, after the table of verdicts
CANNOT_TELL = "The study cannot tell."


class Question(Enum):
    """In the order of the report."""

    REPRESENTED = "Does the model represent the task, and at which layer?"
    USED = "Does the model use it?"
    MODELS = "Which model lays the task out better?"
    CARRIES_OVER = "Does it carry over to other test sets?"
    EXAMPLES = "Which examples hold two labels together, and which may be mislabelled?"
    VOTES = "What would classifiers say, and where would they disagree?"
    AMBIGUITY = "Can a probe tell whether a sentence is ambiguous?"
    DATA = "Is anything unusual about the data?"


class Curve(NamedTuple):
    """A measure by layer, scaled so that chance is 0 and a perfect score is 1.

    `control` is the level of the best control, and `best` marks the layers that are named as best.
    """

    layers: list[int]
    heights: list[float]
    best: list[bool]
    control: float = 0.0


class Brief(NamedTuple):
    """A finding as the table of verdicts gives it: a `word` such as "yes", and what follows it.

    `site` is the model and the site that it is about.
    """

    site: Place
    word: str
    detail: str = ""
    test: str = ""
    layers: str = ""
    curve: Curve | None = None


class Finding(NamedTuple):
    """One answer to a question.

    Attributes
    ----------
    verdict : the answer, in a few plain words.
    text : sentences with the figures that decide it. The first may be written to follow `opening`.
    evidence : the id of the part of the page that has those figures, such as "table-accuracy".
    task : the task that it is about, if it is about one.
    subject : the model, or the two models, that it is about. Findings on one subject are combined.
    answer : what it clearly shows, such as "yes" or the better model. It is empty if nothing is.
    rank : of the findings on one subject, the one with the highest rank gives the verdict.
    caveat : sentences that end the text, and are said once when findings are combined.
    opening : words such as "On this task, ", which a study of several tasks needs.
    brief : its entry in the table of verdicts, if it has one.
    """

    question: Question
    verdict: str
    text: str
    evidence: str = ""
    task: str = ""
    subject: str = ""
    answer: str = ""
    rank: int = 0
    caveat: str = ""
    opening: str = ""
    brief: Brief | None = None

    def about(self, task: str, evidence: str, start: str = "On") -> "Finding":
        """A finding whose text was written to follow "On this task, ", placed in the report."""
        return self._replace(opening=f"{start} {task}, ", evidence=evidence, task=task)

    @property
    def sentences(self) -> str:
        """With no opening, a text that starts with a word of ours needs a capital. A name stays."""
        if not self.opening and self.text.startswith(("the ", "there ")):
            return self.text[0].upper() + self.text[1:]
        return self.opening + self.text


def combined(findings: Iterable[Finding]) -> list[Finding]:
    """One verdict for each question, task and subject. The other findings become its evidence."""
    alike: dict[tuple, list[Finding]] = {}
    for number, finding in enumerate(findings):
        key = finding.question, finding.task, finding.subject or number
        alike.setdefault(key, []).append(finding)
    return [_combine(sorted(own, key=lambda finding: -finding.rank)) for own in alike.values()]


def _combine(findings: Sequence[Finding]) -> Finding:
    first, *others = findings
    further = (f" As further evidence, {other.text}" for other in others)
    text = "".join([first.text, *further, first.caveat])
    if first.answer and any(other.answer not in ("", first.answer) for other in others):
        verdict, brief = "Mixed: the measures clearly disagree.", first.brief
        brief = brief and brief._replace(word="mixed", detail=": the measures disagree")
        first = first._replace(verdict=verdict, answer="", brief=brief)
    elif first.question is Question.MODELS and not first.answer:
        favoured = dict.fromkeys(other.answer for other in others if other.answer)
        leads = (f" Further evidence favours {model}." for model in favoured)
        unsaid = (lead for lead in leads if lead not in first.verdict)
        first = first._replace(verdict="".join([first.verdict, *unsaid]))
    return first._replace(text=text, caveat="")


def by_question(findings: Iterable[Finding], tasks: Sequence[str]) -> dict[Question, list[Finding]]:
    """The questions that have answers. Those on the whole study come first, then each task's."""
    ordered = sorted(combined(findings), key=lambda finding: ["", *tasks].index(finding.task))
    grouped = {q: [finding for finding in ordered if finding.question is q] for q in Question}
    return {question: own for question, own in grouped.items() if own}


def as_text(answers: dict[Question, list[Finding]]) -> str:
    wrap = partial(fill, width=100, initial_indent="  - ", subsequent_indent="    ")
    blocks = [HEADING.rstrip()]
    for question, findings in answers.items():
        items = (printable(f"{found.verdict} {found.sentences}") for found in findings)
        blocks.append(
            "\n".join([question.value, *(wrap(i, break_on_hyphens=False) for i in items)])
        )
    return "\n\n".join(blocks) + "\n"


def better_models(answers: dict[Question, list[Finding]]) -> str:
    """A line for each comparison of two models, which the table of verdicts has no cell for."""
    compared = answers.get(Question.MODELS, [])
    lines = (f"{found.task}, {found.subject}: {found.verdict}" for found in compared)
    return "\n".join(map(printable, lines))
