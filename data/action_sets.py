"""The classes that actions fall into, and which parts of an outcome are known as the action ends."""

from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pitchmamba.data import spadl

Array = NDArray[Any]
Names = tuple[str, ...]
#: A result that is not known yet.
UNKNOWN = -1


class Known(NamedTuple):
    result: Array
    end: Array
    #: Whether a recipient whom the provider names is the receiver, and not only the one intended.
    names_receiver: Array


@dataclass(frozen=True)
class ActionSet:
    """SPADL's types, or a protocol's own classes. Each group names some of the ``types``."""

    types: Names
    passes: Names
    #: The passes on which receivers and ends are scored. They are the first of ``types``.
    open_passes: Names
    #: Their success is a goal.
    shots: Names
    restarts: Names
    #: Up to seven groups in which a player's actions are counted. One more takes the rest.
    habits: tuple[Names, ...]
    #: Their start says nothing of where the player usually is. Restarts never do.
    placeless: Names = ()
    #: Runs with the ball, penalties, and what only a keeper does.
    carries: Names = ()
    penalties: Names = ()
    keepers: Names = ()
    #: Converters read their result, or their end, off the next action.
    late_results: Names = ()
    late_ends: Names = ()

    def ids(self, names: Names) -> list[int]:
        return [self.types.index(name) for name in names]

    def among(self, names: Names, kind: Array) -> Array:
        """Whether each of these type ids is one of those named."""
        return _mask(self.types, names)[kind]

    def as_it_ends(self, kind: Array, result: Array, end: Array) -> Known:
        """Outcomes less what only the next action can show. ``end`` is (actions, 2)."""
        # An unknown result would name an offside as surely as the word, so it reads as a failure.
        result = np.where(result == spadl.OFFSIDE, spadl.FAIL, result)
        return Known(
            np.where(self.among(self.late_results, kind), UNKNOWN, result),
            np.where(self.among(self.late_ends, kind)[:, None], np.nan, end),
            self.among(self.passes, kind) & ((result == spadl.SUCCESS) | (result == UNKNOWN)),
        )

    def as_the_next_shows(
        self, kind: Array, result: Array, end: Array, same_team: Array, next_start: Array
    ) -> tuple[Array, Array]:
        """Results and ends, with those that are still missing read off the next action."""
        pitch = np.array([spadl.LENGTH_M, spadl.WIDTH_M])
        landed = np.where(same_team[:, None], next_start, pitch - next_start)
        missing = self.among(self.late_ends, kind)[:, None] & np.isnan(end)
        kept = np.where(same_team, spadl.SUCCESS, spadl.FAIL)
        return np.where(result == UNKNOWN, kept, result), np.where(missing, landed, end)


@cache
def _mask(types: Names, names: Names) -> Array:
    return np.isin(types, names)


def _named(ids: tuple[int, ...]) -> Names:
    return tuple(spadl.TYPES[kind] for kind in ids)


SPADL = ActionSet(
    spadl.TYPES,
    passes=_named(spadl.PASSES),
    open_passes=_named(spadl.OPEN_PASSES),
    shots=_named(spadl.SHOTS),
    restarts=_named(spadl.RESTARTS),
    habits=(
        ("pass",),
        ("cross",),
        ("take_on", "dribble"),
        _named(spadl.SHOTS),
        ("clearance",),
        ("interception", "tackle", "foul"),
        ("throw_in",),
    ),
    placeless=("keeper_save",),
    carries=("dribble", "take_on"),
    penalties=("shot_penalty",),
    keepers=("goalkick", "keeper_save", "keeper_claim", "keeper_punch", "keeper_pick_up"),
    late_results=("goalkick",),
    late_ends=("clearance",),
)
