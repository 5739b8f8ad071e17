"""Put what is wrong with a file's syntax or keys into words that its author can act on."""

import difflib
import re
import typing
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel
from pydantic_core import ErrorDetails

Location = tuple[int | str, ...]

MOST_FAULTS = 6
LONGEST_QUOTE = 80
# What people do to a line of TOML, by the look of its value.
_SLIPS = {
    r"[\u2018-\u201f]": "Use straight quotes",
    r"=\s*-?\d+,\d+\s*$": "Write a decimal point, not a comma",
    r"=\s*-?[\d.]+\s*(mm|cm|m|in|deg|°|%|ms|px)\b": "Give the number alone: its key has the unit",
    r'=\s*".*\\': "Put text with a backslash in single quotes",
    r"=\s*(\d+(\.\d+){3}|[A-Za-z/][^\"']*)$": "Put text in double quotes",
}
_PLAIN_TYPES = {
    **dict.fromkeys(("tuple_type", "list_type"), "should be a list, in square brackets"),
    **dict.fromkeys(("model_type", "dict_type"), "should be a table of keys"),
    "string_type": "should be text, in quotes",
}


def syntax_in_words(error: Exception, text: str) -> str:
    """With the line itself, where the parser names one as tomllib does."""
    if not (place := re.search(r"\(at line (\d+), column \d+\)$", str(error))):
        return f"{error}."
    line = text.split("\n")[int(place[1]) - 1].partition(" #")[0].strip()
    reason = str(error)[: place.start()].strip()
    if reason.startswith(("Cannot overwrite", "Cannot declare")):
        reason = "That is given twice"
    else:
        reason = next((hint for look, hint in _SLIPS.items() if re.search(look, line)), reason)
    return f"line {place[1]} is `{_quoted(line)}`. {reason}."


def keys_in_words(faults: Sequence[ErrorDetails], kind: type) -> str:
    """Unknown keys come first. One that is misspelt is not listed as missing too."""
    unknown = [fault["loc"] for fault in faults if fault["type"] == "extra_forbidden"]
    hints = {at: _hint(kind, at) for at in unknown[:MOST_FAULTS]}
    explained = {meant for _, meant in hints.values()}
    sentences = []
    for hint in dict.fromkeys(hint for hint, _ in hints.values()):
        keys = [_dotted(at) for at in hints if hints[at][0] == hint]
        subject = f"keys {', '.join(keys)} are" if keys[1:] else f"key {keys[0]} is"
        sentences.append(f"The {subject} unknown. {hint}")
    sentences += [
        _fault_in_words(fault)
        for fault in faults
        if fault["type"] != "extra_forbidden" and fault["loc"] not in explained
    ]
    return " ".join(sentences[:MOST_FAULTS])


def _hint(kind: type, at: Location) -> tuple[str, Location | None]:
    """What an unknown key may be, and which key that would supply."""
    section, key = at[:-1], str(at[-1])
    known = list(_fields_at(kind, section))
    homes = [name for name, keys in _sections(kind) if key in keys]
    close = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.85 if homes else 0.6)
    if close:
        return f"Did you mean {close[0]}?", (*section, close[0])
    if homes:
        return f"The place for that is under {' or '.join(homes)}.", None
    return f"The keys there are {', '.join(known)}.", None


def _fault_in_words(fault: ErrorDetails) -> str:
    at, given = fault["loc"], fault["input"]
    if fault["type"] == "missing":
        if isinstance(at[-1], int):
            return f"{_dotted(at[:-1])} has too few numbers."
        return f"The key {_dotted(at)} is missing."
    message = fault["msg"].removeprefix("Value error, ").removeprefix("Input ").removesuffix(".")
    message = _PLAIN_TYPES.get(fault["type"], message.partition(", unable to parse")[0])
    if fault["type"] != "value_error" and isinstance(given, str | int | float):
        message += f", not {_quoted(repr(given))}"
    joint = " " if message.startswith("should") else ": "
    return f"{_dotted(at)}{joint}{message}." if at else f"{message}."


def _dotted(at: Location) -> str:
    return _quoted(".".join(map(str, at)))


def _quoted(text: str) -> str:
    """Short, and with nothing that a terminal would obey."""
    shown = "".join(letter if letter.isprintable() else " " for letter in text[:LONGEST_QUOTE])
    return shown + "…" * (len(text) > LONGEST_QUOTE)


def _model_in(kind: Any) -> type[BaseModel] | None:
    """The model itself, or the one that an option, a list or a dictionary holds."""
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind
    return next(filter(None, map(_model_in, typing.get_args(kind))), None)


def _fields(kind: Any) -> dict[str, Any]:
    fields = model.model_fields if (model := _model_in(kind)) else {}
    return {field.alias or name: field.annotation for name, field in fields.items()}


def _fields_at(kind: Any, at: Location) -> dict[str, Any]:
    if not at:
        return _fields(kind)
    if typing.get_origin(kind) in (list, dict):
        return _fields_at(_model_in(kind), at[1:])
    return _fields_at(_fields(kind).get(str(at[0])), at[1:])


def _sections(kind: Any, within: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each section's heading, with its keys."""
    for name, annotation in _fields(kind).items():
        if (keys := _fields(annotation)) and typing.get_origin(annotation) is not list:
            path = within + name + ".NAME" * (typing.get_origin(annotation) is dict)
            yield f"[{path}]", keys
            yield from _sections(annotation, f"{path}.")
