"""How a feature is declared, and the scales that bring features to about one.

A declaration stands beside the code that computes it. The layout, the names in ``run.json``, the
audit's coverage, the trees' inputs and ``docs/features.md`` all follow from it.
"""

from typing import NamedTuple

#: Metres in one unit of: a place along and across the pitch, from the centre spot; a player's
#: offset or distance; an action's move; a recent offset; and a player's usual pass.
ALONG_M, ACROSS_M, OFFSET_M, MOVE_M, RECENT_M, USUAL_PASS_M = 26.0, 20.0, 20.0, 15.0, 12.0, 6.0
#: The distance from the long axis that counts as one unit of width.
FLANK_M = 17.0

#: On a pitch mirrored across its long axis, a feature stays, changes sign, has its bins reversed,
#: or changes in some other way.
EVEN, ODD, REVERSED, OTHER = "even", "odd", "reversed", "other"
#: Without this, a feature is zero.
FRAME, NAME, RESULT, HABITS = "positions", "a known player", "the result", "graph.habits"
#: A size of one column for each type of the action set. Its multiples are sizes too.
TYPES = -1


class Scale(NamedTuple):
    """The feature is (value − centre) / size, with the value in ``unit``."""

    size: float
    unit: str
    centre: float = 0.0

    def __str__(self) -> str:
        return f"{self.size:g} {self.unit}" + f", from {self.centre:g}" * bool(self.centre)


def metres(size: float, centre: float = 0.0) -> Scale:
    return Scale(size, "m", centre)


class Feature(NamedTuple):
    name: str
    about: str
    scale: Scale | None = None
    #: How many columns it has; 0 for a single number.
    size: int = 0
    mirror: str = EVEN
    needs: str = ""
    #: Whether it only spreads another feature over bins, which helps a layer and not a tree.
    bins: bool = False


def along_and_across(
    names: str, about: str, scale: Scale | None = None, size: int = 0
) -> list[Feature]:
    """Two features, as named: along the pitch, and across it."""
    x, y = names.split()
    return [
        Feature(x, f"{about}, along the pitch", scale, size),
        Feature(y, f"{about}, across it", scale, size, ODD),
    ]


def place(names: str, about: str) -> list[Feature]:
    x, y = along_and_across(names, f"{about}, from the centre spot")
    return [x._replace(scale=metres(ALONG_M)), y._replace(scale=metres(ACROSS_M))]


def needing(need: str, *features: Feature) -> list[Feature]:
    return [feature._replace(needs=need) for feature in features]
