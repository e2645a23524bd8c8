"""Wyscout's v2 events to SPADL rows.

The rows are those that socceraction gives, so that its tables and the raw files agree. Each value
that comes from a later event is marked as such.
"""

from collections import Counter
from typing import Any

import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.build import CLEARANCE_ENDS
from pitchmamba.data.match import Columns
from pitchmamba.data.sense.places import GOAL_KICK_SPOT

#: The raw events. Places are percentages, with y from the top. A null end has to be the next start.
EVENTS: Columns = {
    "id": pl.Int64,
    "period": pl.Int8,
    "seconds": pl.Float64,
    "team": pl.Int64,
    "player": pl.Int64,
    "event": pl.Int64,
    "subtype": pl.Int64,
    "tags": pl.Int64,
    **dict.fromkeys(("x", "y", "end_x", "end_y"), pl.Float64),
    "recipient": pl.Int64,
    "xg": pl.Float64,
}
DUEL, FOUL, FREE_KICK, EXIT, INTERRUPTION, OFFSIDE, ON_THE_BALL, PASS, SAVE, SHOT = range(1, 11)
AIR_DUEL, ATTACKING_DUEL, DEFENDING_DUEL, LOOSE_BALL, HAND_FOUL, SIMULATION = 10, 11, 12, 13, 21, 25
CORNER, SHORT_KICK, CROSSED_KICK, DIRECT_KICK, GOAL_KICK, PENALTY, THROW_IN = range(30, 37)
BALL_OUT, ACCELERATION, CLEARANCE, TOUCH, OPEN_SHOT = 50, 70, 71, 72, 100
CROSS, HAND_PASS, HEAD_PASS, SIMPLE_PASS = 80, 81, 82, 85
_NOT_FOULS = (22, 23, 24, 26)  # off the ball, a protest, time-wasting, a card shown late

GOAL, OWN_GOAL, LEFT_FOOT, RIGHT_FOOT, HEAD, HIGH, FAIR_PLAY = 101, 102, 401, 402, 403, 801, 1001
TAKE_ON, MISSED, INTERCEPTION, SLIDING, BLOCKED = (503, 504), 1302, 1401, 1601, 2101
YELLOW, DISMISSAL, ACCURATE, INACCURATE = 1702, (1701, 1703), 1801, 1802
#: Where a shot crossed the goal line, by the tags for the parts of the goal and around it.
GOAL_MOUTH = {
    50.0: (1201, 1203, 1207, 1214, 1221),
    55.0: (1202, 1206, 1209),
    45.0: (1204, 1205, 1208),
    60.0: (1210, 1213, 1216),
    40.0: (1211, 1212, 1215),
    55.38: (1218, 1219, 1222),
    44.62: (1217, 1220, 1223),
}
#: The tags that describe the event itself, as bits. Assists, key passes and the like are hindsight.
TAGS = {
    tag: 1 << bit
    for bit, tag in enumerate(
        (
            *(GOAL, OWN_GOAL, LEFT_FOOT, RIGHT_FOOT, HEAD, HIGH, FAIR_PLAY, *TAKE_ON, MISSED),
            *(INTERCEPTION, SLIDING, BLOCKED, YELLOW, *DISMISSAL, ACCURATE, INACCURATE),
            *(501, 502, 601, 602, 701, 702, 703, 901, *range(1201, 1224)),
        )
    )
}
_NAMES = {
    DUEL: "duel",
    FOUL: "offence off the ball",
    EXIT: "keeper leaving his line",
    INTERRUPTION: "interruption",
    OFFSIDE: "offside",
    ON_THE_BALL: "touch",
    SAVE: "beaten keeper",
}
#: The event of a row that is told by its tags alone.
_BY_TAGS = 0
_event, _subtype, _team = pl.col("event"), pl.col("subtype"), pl.col("team")


def bits(*tags: int) -> int:
    return sum(TAGS[tag] for tag in tags)


def has(*tags: int) -> pl.Expr:
    return (pl.col("tags") & bits(*tags)) != 0


def _first(*cases: tuple[pl.Expr, Any], otherwise: Any = None) -> pl.Expr:
    chain: Any = pl
    for condition, value in cases:
        chain = chain.when(condition).then(value)
    return chain.otherwise(otherwise)


def _with_accuracy(accurate: pl.Expr) -> pl.Expr:
    rest = pl.col("tags") & ~bits(ACCURATE, INACCURATE)
    return rest | pl.when(accurate).then(TAGS[ACCURATE]).otherwise(TAGS[INACCURATE])


def _ends() -> dict[str, pl.Expr]:
    """A shot ends at the goal line, a blocked ball where it starts, and the unrecorded at the next."""
    shot = _subtype.is_in([DIRECT_KICK, OPEN_SHOT])
    blocked = (shot | (_event == PASS)) & has(BLOCKED)
    mouth = _first(*((shot & has(*tags), y) for y, tags in reversed(GOAL_MOUTH.items())))
    on_line = {"x": pl.when(shot & has(*range(1201, 1224))).then(100.0), "y": mouth}
    ends = {}
    for axis, line in on_line.items():
        own = pl.coalesce(pl.when(blocked).then(axis), line, f"end_{axis}")
        following = pl.col(axis).shift(-1)
        ends[f"own_{axis}"] = own
        ends[f"end_{axis}"] = pl.coalesce(
            own, pl.when(_team == _team.shift(-1)).then(following).otherwise(100 - following)
        )
    # A touch or a duel may be rewritten below. These keep what it was as it happened.
    return ends | {"own_tags": pl.col("tags"), "number": pl.int_range(pl.len())}


def _duels_put_out() -> list[dict[str, pl.Expr]]:
    """Two duels and then a ball out: the first reads as a failed pass to where the ball left."""
    out = pl.col("rewritten")
    ball_out = (_subtype.shift(-2) == BALL_OUT) & (pl.col("period") == pl.col("period").shift(-2))
    first, second = (_team.shift(-n) != _team.shift(-2) for n in (0, 1))
    aerial = (first & (_subtype == AIR_DUEL)) | (second & (_subtype.shift(-1) == AIR_DUEL))
    ground = (first & (_subtype != AIR_DUEL)) | (second & (_subtype.shift(-1) != AIR_DUEL))
    pair = (_event == DUEL) & (_event.shift(-1) == DUEL) & ball_out
    take_on = (_subtype == ATTACKING_DUEL) & has(*TAKE_ON) & ~out
    return [
        {"rewritten": (pair & (aerial | ground)).fill_null(False), "ground": ground},
        {
            "event": _first((take_on | has(SLIDING), _BY_TAGS), (out, PASS), otherwise=_event),
            "subtype": _first(
                (out & pl.col("ground"), SIMPLE_PASS), (out, HEAD_PASS), otherwise=_subtype
            ),
            "tags": _first((out, _with_accuracy(pl.lit(False))), otherwise="tags"),
            "end_x": _first((out, 100 - pl.col("x").shift(-2)), otherwise="end_x"),
            "end_y": _first((out, 100 - pl.col("y").shift(-2)), otherwise="end_y"),
            # The partner's history holds the rewritten duel too.
            "derived": out.shift(1, fill_value=False),
        },
    ]


def _interception_first() -> dict[str, pl.Expr]:
    """For the first copy of an event that both cuts the ball out and moves it on."""
    first = pl.col("number").shift(-1) == pl.col("number")
    values = {"event": _BY_TAGS, "subtype": 0, "recipient": None}
    values |= dict.fromkeys(("tags", "own_tags"), TAGS[INTERCEPTION])
    changed = {name: pl.lit(value, pl.Int64) for name, value in values.items()}
    changed |= {f"{end}_{axis}": pl.col(axis) for end in ("end", "own") for axis in "xy"}
    return {name: _first((first, value), otherwise=name) for name, value in changed.items()}


def _touches_passed_on() -> list[dict[str, pl.Expr]]:
    """A touch that ends where another player's event starts reads as a pass."""
    near = [(pl.col(f"end_{axis}") - pl.col(axis).shift(-1)).abs() < 3 for axis in "xy"]
    touch = (_subtype == TOUCH) & ~has(INTERCEPTION, MISSED)
    passed = pl.all_horizontal(touch, pl.col("player") != pl.col("player").shift(-1), *near)
    out = pl.col("passed")
    return [
        {"passed": passed.fill_null(False)},
        {
            "event": _first((out, PASS), otherwise=_event),
            "subtype": _first((out, SIMPLE_PASS), otherwise=_subtype),
            "tags": _first((out, _with_accuracy(_team == _team.shift(-1))), otherwise="tags"),
            "rewritten": pl.col("rewritten") | out,
        },
    ]


def _type() -> pl.Expr:
    kicked_in = has(GOAL) & _event.is_in([PASS, FREE_KICK]) & (_subtype != PENALTY)
    cases = (
        (has(FAIR_PLAY), "non_action"),
        (has(OWN_GOAL), "bad_touch"),
        (kicked_in & (_event == PASS), "shot"),
        (kicked_in, "shot_freekick"),
        ((_event == PASS) & (_subtype == CROSS), "cross"),
        (_event == PASS, "pass"),
        (_subtype == THROW_IN, "throw_in"),
        ((_subtype == CORNER) & has(HIGH), "corner_crossed"),
        (_subtype == CORNER, "corner_short"),
        (_subtype == CROSSED_KICK, "freekick_crossed"),
        (_subtype == SHORT_KICK, "freekick_short"),
        (_subtype == GOAL_KICK, "goalkick"),
        ((_event == FOUL) & ~_subtype.is_in([*_NOT_FOULS, SIMULATION]), "foul"),
        (_event == SHOT, "shot"),
        (_subtype == PENALTY, "shot_penalty"),
        (_subtype == DIRECT_KICK, "shot_freekick"),
        (_event == SAVE, "keeper_save"),
        (_subtype == CLEARANCE, "clearance"),
        ((_subtype == TOUCH) & has(INACCURATE), "bad_touch"),
        (_subtype == ACCELERATION, "dribble"),
        (has(*TAKE_ON) | (_subtype == SIMULATION), "take_on"),
        (has(SLIDING), "tackle"),
        (
            has(INTERCEPTION) & _subtype.is_in([0, *range(AIR_DUEL, LOOSE_BALL + 1), TOUCH]),
            "interception",
        ),
    )
    return _first(
        *((when, spadl.TYPES.index(name)) for when, name in cases), otherwise=spadl.NO_TYPE
    )


def _result(tags: str) -> pl.Expr:
    def tagged(*these: int) -> pl.Expr:
        return (pl.col(tags) & bits(*these)) != 0

    foul = (_event == FOUL) & (_subtype != SIMULATION)
    return _first(
        (foul & tagged(YELLOW), spadl.YELLOW_CARD),
        (foul & tagged(*DISMISSAL), spadl.RED_CARD),
        (_event == FOUL, spadl.FAIL),
        (tagged(GOAL), spadl.SUCCESS),
        (tagged(OWN_GOAL), spadl.OWNGOAL),
        (_subtype.is_in([OPEN_SHOT, DIRECT_KICK, PENALTY]), spadl.FAIL),
        (tagged(INACCURATE) & ~tagged(ACCURATE), spadl.FAIL),
        otherwise=spadl.SUCCESS,
    )


def _bodypart() -> pl.Expr:
    cases = (
        (_subtype.is_in([HAND_PASS, THROW_IN, HAND_FOUL, 90, 91]), "other"),
        (_subtype == HEAD_PASS, "head"),
        ((_event == SHOT) & has(HEAD), "head/other"),
        (has(LEFT_FOOT), "foot_left"),
        (has(RIGHT_FOOT), "foot_right"),
    )
    return _first(*((when, spadl.BODYPARTS.index(name)) for when, name in cases), otherwise=0)


def _spadl_columns() -> dict[str, pl.Expr]:
    def point(prefix: str, shown: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
        x, y = pl.col(f"{prefix}x"), pl.col(f"{prefix}y")
        return pl.when(shown).then(x * spadl.LENGTH_M / 100), pl.when(shown).then(
            (100 - y) * spadl.WIDTH_M / 100
        )

    kind, always = pl.col("type_id"), pl.lit(True)
    goal_kick, save = kind == spadl.GOAL_KICK, spadl.is_type("keeper_save")
    # Two corners of the pitch stand for "no point".
    has_end = (pl.col("end_x") != pl.col("end_y")) | ~pl.col("end_x").is_in([0.0, 100.0])
    as_pass = pl.col("rewritten") & (_event == PASS)
    columns = {
        "original_event_id": pl.col("id").cast(pl.String),
        "period_id": pl.col("period"),
        "time_seconds": pl.col("seconds"),
        "team_id": _team.cast(pl.String),
        "player_id": pl.when(pl.col("player") != 0).then("player").cast(pl.String),
        "recipient_id": pl.when(pl.col("recipient") != 0).then("recipient").cast(pl.String),
        "type_id": kind,
        "bodypart_id": _bodypart(),
        "result_id": _first(
            (pl.col("offside"), spadl.OFFSIDE),
            (goal_kick, _team.eq_missing(_team.shift(-1)).cast(pl.Int32)),
            otherwise=_result("tags"),
        ),
        "known_result_id": _result("own_tags"),
        "result_late": as_pass,
        "end_late": as_pass | pl.col("own_x").is_null(),
        "derived": pl.col("derived") | as_pass | (pl.col("rewritten") & (_subtype == 0)),
        "provider_xg": pl.col("xg"),
    }
    places = zip("xy", (spadl.LENGTH_M, spadl.WIDTH_M), GOAL_KICK_SPOT, strict=True)
    for number, (axis, size, spot) in enumerate(places):
        start, second = point("", always)[number], point("end_", always)[number]
        # A save's second point is the shot's, and ``sense`` puts the keeper in its way.
        start = _first((goal_kick, spot), (save, size - second), otherwise=start)
        stays = save | spadl.is_type("foul")
        columns[f"start_{axis}"] = start
        columns[f"end_{axis}"] = _first((stays, start), otherwise=point("end_", has_end)[number])
        columns[f"known_end_{axis}"] = point("own_", pl.col("rewritten"))[number]
    return columns


_ENDS, _DUELS, _INTERCEPTIONS = _ends(), _duels_put_out(), _interception_first()
_TOUCHES, _TYPE, _SPADL = _touches_passed_on(), _type(), _spadl_columns()
_SPLITS = has(INTERCEPTION) & ((_event == PASS) | _subtype.is_in([ACCELERATION, CLEARANCE]))
_OFFSIDE = ((_event == PASS) & (_event.shift(-1) == OFFSIDE)).fill_null(False)
#: A dive is a failed take-on, unless that has just been logged.
_DIVE_AGAIN = (_subtype == SIMULATION) & (has(503) | (has(504) & has(INACCURATE))).shift(
    1, fill_value=False
)
#: A keeper is beaten, and no goal is logged. The last ball that the opponents played went in.
_UNLOGGED_GOAL = (
    (
        (_event == SAVE)
        & has(GOAL)
        & (_team != _team.shift(1))
        & (_event.shift(1) == PASS)
        & ~pl.any_horizontal(
            has(GOAL, OWN_GOAL).shift(back, fill_value=False) for back in (1, 2, 3)
        )
    )
    .shift(-1)
    .fill_null(False)
)
_SCORES = {
    "tags": _first((_UNLOGGED_GOAL, pl.col("tags") | TAGS[GOAL]), otherwise="tags"),
    "rewritten": pl.col("rewritten") | _UNLOGGED_GOAL,
}
_GOAL = pl.col("type_id").is_in(spadl.SHOTS) & has(GOAL)
_BEATEN = spadl.is_type("keeper_save") & (
    _GOAL.shift(1) & (pl.col("seconds") < pl.col("seconds").shift(1) + 10)
).fill_null(False)


def to_actions(events: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, int], dict[str, int]]:
    """The actions among one match's events in order, the repairs, and the events left unused."""
    rows = events.with_columns(**_ENDS).with_columns(**_DUELS[0]).with_columns(**_DUELS[1])
    rows = rows.filter(_event != DUEL)
    rows = rows[rows.select(pl.int_range(pl.len()).repeat_by(1 + _SPLITS).explode()).to_series()]
    rows = rows.with_columns(**_INTERCEPTIONS).with_columns(offside=_OFFSIDE)
    rows = rows.filter(_event != OFFSIDE).with_columns(**_TOUCHES[0]).with_columns(**_TOUCHES[1])
    rows = rows.filter(~_DIVE_AGAIN).with_columns(**_SCORES).with_columns(type_id=_TYPE)
    rows = rows.filter(pl.col("type_id") != spadl.NO_TYPE).filter(~_BEATEN)
    actions = rows.select(**_SPADL)
    repairs = {
        "end point that stands for 'no point' masked": actions["end_x"].null_count(),
        "duel or touch read as a pass from later events": int(actions["result_late"].sum()),
    }
    unused = Counter(events["event"]) - Counter(events["event"][rows["number"].unique()])
    named = Counter[str]()
    for event, count in unused.items():
        named[_NAMES.get(event, "fair play or other")] += count
    return actions.with_columns(CLEARANCE_ENDS), repairs, dict(named)


def falsified(event: dict[str, Any]) -> dict[str, Any]:
    """Another kind of event, with another outcome, that opens the same way."""
    if (
        event["event"] == SAVE or event["tags"] & TAGS[OWN_GOAL]
    ):  # its type is what gives it a place
        return event
    start = {"x": 100 * GOAL_KICK_SPOT[0] / spadl.LENGTH_M, "y": 50.0}
    # An interception tag makes an action of its own, which has already happened.
    splits = event["event"] == PASS or event["subtype"] in (ACCELERATION, CLEARANCE)
    outcome = INACCURATE if event["tags"] & TAGS[ACCURATE] else ACCURATE
    return (event | (start if event["subtype"] == GOAL_KICK else {})) | {
        "event": PASS,
        "subtype": SIMPLE_PASS if event["subtype"] == CROSS else CROSS,
        "tags": (event["tags"] & TAGS[INTERCEPTION] if splits else 0) | TAGS[outcome],
        "end_x": (event["x"] + 37) % 99,
        "end_y": (event["y"] + 23) % 99,
        "recipient": None,
    }
