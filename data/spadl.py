"""SPADL's pitch and vocabularies, in socceraction's order."""

import polars as pl

LENGTH_M, WIDTH_M, GOAL_M = 105.0, 68.0, 7.32
PLACES = ("start_x", "start_y", "end_x", "end_y")

TYPES = (
    "pass",
    "cross",
    "throw_in",
    "freekick_crossed",
    "freekick_short",
    "corner_crossed",
    "corner_short",
    "take_on",
    "foul",
    "tackle",
    "interception",
    "shot",
    "shot_penalty",
    "shot_freekick",
    "keeper_save",
    "keeper_claim",
    "keeper_punch",
    "keeper_pick_up",
    "clearance",
    "bad_touch",
    "non_action",
    "dribble",
    "goalkick",
)
RESULTS = ("fail", "success", "offside", "owngoal", "yellow_card", "red_card")
BODYPARTS = ("foot", "head", "other", "head/other", "foot_left", "foot_right")
ROLES = ("unknown", "goalkeeper", "defender", "midfielder", "forward")

FAIL, SUCCESS, OFFSIDE, OWNGOAL, YELLOW_CARD, RED_CARD = range(len(RESULTS))

# Where each period starts on the match clock. A fifth period is a shoot-out, which is dropped.
PERIOD_START_S = (0.0, 2700.0, 5400.0, 6300.0)


def type_ids(*names: str) -> tuple[int, ...]:
    return tuple(TYPES.index(name) for name in names)


OPEN_PASSES = type_ids("pass", "cross")
SET_PIECE_PASSES = type_ids(
    "throw_in", "freekick_crossed", "freekick_short", "corner_crossed", "corner_short", "goalkick"
)
PASSES = OPEN_PASSES + SET_PIECE_PASSES
SHOTS = type_ids("shot", "shot_penalty", "shot_freekick")
RESTARTS = SET_PIECE_PASSES + type_ids("shot_penalty", "shot_freekick")
# socceraction reads a goal kick's result and a clearance's end off the next action.
GOAL_KICK, CLEARANCE = type_ids("goalkick", "clearance")
NO_TYPE = TYPES.index("non_action")
KEEPER_SAVE = TYPES.index("keeper_save")
GOALKEEPER = ROLES.index("goalkeeper")

_ROLE_WORDS = {
    "goalkeeper": 1,
    "back": 2,
    "defender": 2,
    "midfield": 3,
    "wing": 4,
    "forward": 4,
    "striker": 4,
    "attacker": 4,
}


def role_id(position: object) -> int:
    """From a position in English. The last word that names a role wins: a wing back defends."""
    name = str(position or "").lower()
    found = ((name.rfind(word), role) for word, role in _ROLE_WORDS.items() if word in name)
    return max(found, default=(0, 0))[1]


def is_type(*names: str) -> pl.Expr:
    return pl.col("type_id").is_in(type_ids(*names))


def turned(rows: pl.Expr, *names: str) -> list[pl.Expr]:
    """These x and y columns, seen from the other end of the pitch in the given rows."""
    sizes = {name: LENGTH_M if name.endswith("x") else WIDTH_M for name in names}
    return [pl.when(rows).then(size - pl.col(c)).otherwise(c).alias(c) for c, size in sizes.items()]
