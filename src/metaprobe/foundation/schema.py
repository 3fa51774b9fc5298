"""The base of every config section: strict about keys, and helpful when one is wrong."""

import re
import reprlib
from typing import Annotated, Any, TypeVar

import pydantic

from metaprobe.foundation.errors import InputError, suggest

one_or_more = pydantic.BeforeValidator(lambda given: [given] if isinstance(given, str) else given)
Names = Annotated[list[str], one_or_more]
MAX_PROBLEMS = 20  # that one error lists
NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]*"


def _check_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(
            f"{name!r} names a folder or a column, so use only letters, digits, '.', '_' and '-'"
        )
    return name


Name = Annotated[str, pydantic.AfterValidator(_check_name)]


class Section(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, given: Any) -> Any:
        if given is None:  # a YAML key with nothing under it
            return {}
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
        return given


S = TypeVar("S", bound=Section)


def changed(section: Section | None, keys: set[str] | None = None) -> dict[str, Any]:
    """The keys that differ from their defaults, so that a release that adds one reruns nothing.

    A release that changes a default must therefore raise the version of the stages that use it.
    """
    return section.model_dump(mode="json", include=keys, exclude_defaults=True) if section else {}


def parse(section: type[S], given: Any) -> S:
    """Validate `given`, reporting each problem on a line that starts with the key's path."""
    try:
        return section.model_validate(given)
    except pydantic.ValidationError as error:
        lines = []
        for problem in error.errors():
            path = ".".join(str(part) for part in problem["loc"]) or "config"
            message = problem["msg"].removeprefix("Value error, ")
            if problem["type"] not in ("value_error", "missing"):
                message += f", not {reprlib.repr(problem['input'])}"
            lines.append(f"{path}: {message}")
        if len(lines) > MAX_PROBLEMS:
            lines[MAX_PROBLEMS:] = [f"and {len(lines) - MAX_PROBLEMS:,} more problems"]
        raise InputError("\n".join(lines)) from None
