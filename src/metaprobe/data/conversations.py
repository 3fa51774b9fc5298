"""Conversations: lists of messages, each with a role and its content."""

import json
import re
import reprlib
from typing import Any

from metaprobe.data.cells import Number, printed_list
from metaprobe.foundation.errors import InputError

COLUMNS = ("messages", "conversations")  # where a table without a column "text" has them
_SHARE_GPT_ROLES = {"human": "user", "gpt": "assistant"}
_PRINTED = re.compile(r"""\s*\[\s*\{\s*['"](role|content|from|value)['"]\s*:""")

Message = dict[str, Any]


def read_conversation(cell: Any, origin: str) -> list[Message] | None:
    """A cell's messages, as chat templates take them; or None, if it holds something else."""
    if isinstance(cell, str) and _PRINTED.match(cell):
        cell = printed_list(cell)
        if isinstance(cell, str):
            raise InputError(
                f"{origin}: {reprlib.repr(cell)} begins like a list of messages, but is not one in "
                "JSON or Python. Save the conversations whole, as JSON Lines or Parquet."
            )
    if not (isinstance(cell, list) and cell and all(isinstance(own, dict) for own in cell)):
        return None
    return [_message(own, f"{origin}, message {number}") for number, own in enumerate(cell, 1)]


def transcript(messages: list[Message]) -> str:
    """The conversation for a reader, and for the baselines that count words."""
    lines = []
    for message in messages:
        rest = {key: value for key, value in message.items() if key not in ("role", "content")}
        line = f"{message['role']}: {message['content']}"
        lines.append(f"{line} {json.dumps(rest, ensure_ascii=False)}" if rest else line)
    return "\n".join(lines)


def _message(given: Message, origin: str) -> Message:
    message = _plain(given)
    if "from" in message and "value" in message and "role" not in message:
        speaker = str(message["from"])
        message = {"role": _SHARE_GPT_ROLES.get(speaker, speaker), "content": message["value"]}
    content = message.get("content", "" if "tool_calls" in message else None)
    if isinstance(content, list) and all(isinstance(p, dict) and "text" in p for p in content):
        content = "".join(str(part["text"]) for part in content)
    if not (isinstance(message.get("role"), str) and isinstance(content, str)):
        raise InputError(
            f"{origin} is {reprlib.repr(given)}. Give each message a `role` and a `content` that "
            "is text, or ShareGPT's `from` and `value`."
        )
    return {"role": message["role"], "content": "", **message} | {"content": content}


def _plain(value: Any) -> Any:
    """With numbers as numbers, and without the empty fields that Parquet gives every message."""
    if isinstance(value, dict):
        return {key: _plain(own) for key, own in value.items() if own is not None}
    if isinstance(value, Number):
        return json.loads(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float | None) else str(value)
