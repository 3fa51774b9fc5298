"""The error for anything a user can mend, and notes on data that was usable but not clean."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple


class InputError(ValueError):
    """A file, setting or argument is wrong. The message names it and says what to do."""


class Note(NamedTuple):
    """One thing that happened to the data, for the study's table of warnings."""

    kind: str
    detail: str


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest valid choice, and lists them all."""
    choices = list(choices)
    nearest = get_close_matches(name, choices, n=1, cutoff=0)
    if not nearest:
        return "There are none to choose from."
    return f"The nearest is {nearest[0]!r} (choices: {', '.join(choices)})."
