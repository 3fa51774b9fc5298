"""The error for anything a user can mend, and notes on data that was usable but not clean."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple


class InputError(ValueError):
    """A file, setting or argument is wrong. The message names it and says what to do."""


class MissingColumn(InputError):
    """`cause` is the message without its remedy, which differs in a config and in a command."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        super().__init__(f"{cause} Name the right one under the task's `columns`.{remedy}")
        self.cause = cause


class Note(NamedTuple):
    """One thing that happened to the data, for the study's table of warnings."""

    kind: str
    detail: str


CONSTANT_LAYER = Note(
    "constant layer",
    "every example has the same vector here, as an encoder's first token does at layer 0. The data "
    "is not at fault. To probe this layer, set the model's `sentence_pooling` to mean",
)


def one_line_a_kind(notes: Iterable[Note]) -> list[str]:
    """For a terminal: the first note of each kind, and how many more there are."""
    details = defaultdict(list)
    for kind, detail in notes:
        details[kind].append(detail)
    return [
        f"{kind}: {first}" + (f" (and {len(rest)} more of this kind)" if rest else "")
        for kind, (first, *rest) in details.items()
    ]


def places(first: str, count: int) -> str:
    """The first of the places that a note concerns, and how many more there are."""
    return first if count == 1 else f"{first} and {count - 1} more"


def require(place: str, kind: str, name: str, choices: Iterable[str], hint: str = "") -> None:
    """Refuse a name in the config that is not among the choices."""
    if name not in (choices := dict.fromkeys(choices)):
        raise InputError(f"{place}: unknown {kind} {name!r}. {suggest(name, choices)}{hint}")


def require_file(place: str, path: str | Path) -> None:
    if not Path(path).is_file():
        raise InputError(f"{place}: there is no file {path} (seen from {Path.cwd()}).")


@contextmanager
def at(place: str) -> Iterator[None]:
    """Begin the message of any `InputError` with this place in the config."""
    try:
        yield
    except InputError as error:
        if str(error).startswith(place):
            raise
        raise InputError(f"{place}: {error}") from None


def suggest(name: str, choices: Iterable[str]) -> str:
    """A sentence that names the nearest valid choice, and lists them all."""
    choices = list(choices)
    nearest = get_close_matches(name, choices, n=1, cutoff=0)
    if not nearest:
        return "There are none to choose from."
    return f"The nearest is {nearest[0]!r} (choices: {', '.join(choices)})."


def is_out_of_memory(error: BaseException) -> bool:
    """Each of torch's devices, and each of CUDA's libraries, has its own words for it."""
    signs = ("out of memory", "allocate memory", "alloc_failed", "not enough memory")
    is_said = isinstance(error, RuntimeError) and any(sign in str(error).lower() for sign in signs)
    return isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError" or is_said


def is_device_failure(error: BaseException) -> bool:
    """Whether the machine is at fault, and not the model or its files."""
    signs = ("CUDA error", "CUBLAS_STATUS", "CUDNN_STATUS", "cuDNN error", "MPS backend")
    return is_out_of_memory(error) or any(sign in str(error) for sign in signs)
