"""Reading a live message's fields, with errors that name them."""

import math
from collections.abc import Mapping
from typing import Any

from pitchmamba.data import PitchMambaError

Message = Mapping[str, Any]
_REQUIRED: Any = object()


def _value(message: Message, key: str, default: Any, valid: bool, expected: str) -> bool:
    """Whether the field is given. It must be valid if so, and given unless it has a default."""
    given = message.get(key) is not None
    if (given and not valid) or (not given and default is _REQUIRED):
        raise PitchMambaError(
            f"{key}: found {str(message.get(key))[:60] if given else 'nothing'}, expected "
            f"{expected}."
        )
    return given


def identifier(message: Message, key: str, default: Any = _REQUIRED) -> Any:
    """As text, like every id inside."""
    value = message.get(key)
    valid = (
        isinstance(value, str | int) and not isinstance(value, bool) and 0 < len(str(value)) < 200
    )
    return str(value) if _value(message, key, default, valid, "an id") else default


def number(message: Message, key: str, low: float, high: float, default: Any = _REQUIRED) -> Any:
    value = message.get(key)
    if isinstance(value, float) and math.isnan(value) and default is not _REQUIRED:
        return default
    valid = isinstance(value, int | float) and not isinstance(value, bool) and low <= value <= high
    return (
        value
        if _value(message, key, default, valid, f"a number from {low:g} to {high:g}")
        else default
    )


def whole(message: Message, key: str, low: int, high: int) -> int:
    value = number(message, key, low, high)
    _value(message, key, _REQUIRED, value == int(value), "a whole number")
    return int(value)


def word(message: Message, key: str, words: tuple[str, ...], default: Any = _REQUIRED) -> Any:
    """The word's index."""
    value = message.get(key)
    return (
        words.index(value)
        if _value(message, key, default, value in words, f"one of {', '.join(words)}")
        else default
    )


def objects(message: Message, key: str, most: int) -> list[Message]:
    value = message.get(key)
    valid = (
        isinstance(value, list)
        and len(value) <= most
        and all(isinstance(v, Mapping) for v in value)
    )
    return (
        list(value or ())
        if _value(message, key, [], valid, f"a list of at most {most} objects")
        else []
    )


def part(message: Message, key: str) -> Message:
    value = message.get(key)
    return value or {} if _value(message, key, {}, isinstance(value, Mapping), "an object") else {}
