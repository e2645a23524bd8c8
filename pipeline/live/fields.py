"""Reading a live message's fields, with errors that name them."""

import math
import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pitchmamba.data import PitchMambaError, spadl
from pitchmamba.data.sense.clocks import MAX_PERIOD_S

Message = Mapping[str, Any]
_REQUIRED: Any = object()
_WHOLE, _NUMBER = (int, np.integer), (int, float, np.integer, np.floating)


def _is_given(message: Message, key: str, default: Any, valid: bool, expected: str) -> bool:
    """The field must be valid if it is given, and given unless it has a default."""
    value = message.get(key)
    if (value is not None and not valid) or (value is None and default is _REQUIRED):
        found = "nothing" if value is None else reprlib.repr(value).strip("'")
        raise PitchMambaError(f"{key}: found {found}, expected {expected}.")
    return value is not None


def identifier(message: Message, key: str, default: Any = _REQUIRED) -> Any:
    """As text, like every id inside."""
    value = message.get(key)
    if isinstance(value, str):
        valid = 0 < len(value) < 200 and value.isprintable()
    else:
        valid = (
            isinstance(value, _WHOLE) and not isinstance(value, bool) and abs(int(value)) < 2**63
        )
    return str(value) if _is_given(message, key, default, valid, "an id") else default


def number(message: Message, key: str, low: float, high: float, default: Any = _REQUIRED) -> Any:
    value: Any = message.get(key)
    is_number = isinstance(value, _NUMBER) and not isinstance(value, bool)
    is_number = is_number and not abs(value if isinstance(value, int) else float(value)) > 1e300
    if is_number and math.isnan(value) and default is not _REQUIRED:
        return default
    valid, expected = is_number and low <= value <= high, f"a number from {low:g} to {high:g}"
    return float(value) if _is_given(message, key, default, valid, expected) else default


def whole(message: Message, key: str, low: int, high: int, default: Any = _REQUIRED) -> Any:
    if (
        value := number(message, key, low, high, _REQUIRED if default is _REQUIRED else None)
    ) is None:
        return default
    _is_given(message, key, default, value == int(value), "a whole number")
    return int(value)


def word(message: Message, key: str, words: tuple[str, ...], default: Any = _REQUIRED) -> Any:
    value = message.get(key)
    valid = isinstance(value, str) and value in words
    return (
        str(value)
        if _is_given(message, key, default, valid, f"one of {', '.join(words)}")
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
        if _is_given(message, key, [], valid, f"a list of at most {most} objects")
        else []
    )


def part(message: Message, key: str) -> Message:
    value = message.get(key)
    return (
        value or {} if _is_given(message, key, {}, isinstance(value, Mapping), "an object") else {}
    )


def only(message: Message, keys: Sequence[str]) -> None:
    """For corrections, where a field that is passed over would leave a mistake in place."""
    for key in message.keys() - set(keys):
        raise PitchMambaError(
            f"{reprlib.repr(key)}: no such field. Expected some of {', '.join(keys)}."
        )


def clock(message: Message) -> tuple[int, float]:
    return whole(message, "period_id", 1, 4), number(message, "time_seconds", 0, MAX_PERIOD_S)


def place(message: Message, x: str, y: str, margin_m: float = 1e-6) -> tuple[float, float]:
    along = number(message, x, -margin_m, spadl.LENGTH_M + margin_m)
    return along, number(message, y, -margin_m, spadl.WIDTH_M + margin_m)
