"""The errors that users can act on."""

from collections.abc import Mapping
from difflib import SequenceMatcher


class PitchMambaError(Exception):
    """Bad input. The message names the file or key, and the cause."""


def unknown(kind: str, given: object, valid: Mapping[str, str]) -> PitchMambaError:
    """An error that lists the valid ids, with their names, that are nearest to the given one."""
    word = str(given).lower()

    def distance(key: str) -> float:
        if word.removeprefix("-").isdecimal() and key.isdecimal():
            return abs(int(word) - int(key))
        texts = key.lower(), valid[key].lower()
        return -max(SequenceMatcher(None, word, text).ratio() + (word in text) for text in texts)

    nearest = ", ".join(
        f"{key} ({valid[key]})" if valid[key] else key for key in sorted(valid, key=distance)[:5]
    )
    return PitchMambaError(f"There is no {kind} {given}. The nearest are {nearest}.")
