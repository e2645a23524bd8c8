"""Opta's events, as F24, Stats Perform's MA3 and WhoScored all give them, read as actions."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from itertools import zip_longest
from typing import Any, NamedTuple

from pitchmamba.data import spadl
from pitchmamba.data.match import MatchInfo
from pitchmamba.data.providers.facts import ident
from pitchmamba.data.providers.log import OFF, ON, RED, YELLOW, Event, Log, Point, metres

_PASS, _OFFSIDE_PASS, _FOUL, _SAVE, _GOAL, _CARD, START, _TEAM, _TOUCH = (
    1, 2, 4, 10, 16, 17, 32, 34, 61,
)  # fmt: skip
PLAYER_ON = 19
_SHOTS = (13, 14, 15, _GOAL)
_PLAIN = {
    3: "take_on",
    7: "tackle",
    8: "interception",
    11: "keeper_claim",
    12: "clearance",
    18: OFF,
    PLAYER_ON: ON,
    41: "keeper_punch",
    52: "keeper_pick_up",
    54: "keeper_claim",  # a smother
    74: "interception",  # a blocked pass
}
_OTHERS = {
    4: "foul suffered",
    5: "out",
    6: "corner awarded",
    43: "deleted event",
    44: "aerial duel",
    45: "challenge",
    49: "ball recovery",
    50: "dispossessed",
    61: "deflection",
    67: "50/50",
}
# Qualifiers
_LONG, _CROSS, _FREE_KICK, _CORNER, _THROW_IN, _GOAL_KICK, _CHIPPED = 1, 2, 5, 6, 107, 124, 155
_DISALLOWED, _PENALTY, _DIRECT, _OWN_GOAL, _OUTFIELD_BLOCK, _RESCINDED = 8, 9, 26, 28, 94, 171
_SQUAD, _POSITIONS, _SHIRTS, _FORMATION, _SLOTS = 30, 44, 59, 130, 131
_CARDS = {31: YELLOW, 32: RED, 33: RED}
_BODYPARTS = {3: "head", 15: "head", 168: "head", 21: "other", 20: "foot_right", 72: "foot_left"}
_BY_HAND = (_THROW_IN, 123)


class Raw(NamedTuple):
    id: str
    type: int
    period: int
    #: Whole seconds on the match clock.
    clock: float
    team: str | None
    player: str | None
    success: bool
    x: float | None
    y: float | None
    qualifiers: Mapping[int, Any]
    #: The time of day, which is finer than the clock, but far off for an event that came late.
    entered: datetime | None = None

    @property
    def part(self) -> int:
        """WhoScored gives an event that it adds the id of the one before."""
        return self.type


def opta_log(info: MatchInfo, events: list[Raw], sheet: list[tuple[Any, ...]]) -> Log:
    """``sheet`` holds rows of ``PLAYERS``. The events' own line-ups are added to it."""
    squads = [row for event in events if event.type == _TEAM for row in _squad(event)]
    enter = [
        (e.team, e.player, None, spadl.role_id(e.qualifiers.get(_POSITIONS)))
        for e in events
        if e.type == PLAYER_ON
    ]
    played = sorted((e for e in events if 1 <= e.period <= 5), key=lambda e: (e.period, e.clock))
    return Log(info, played, _read, [*squads, *enter, *sheet])


def _squad(event: Raw) -> Iterator[tuple[Any, ...]]:
    """A starter's role is that of his slot in the formation, or else the one that he is listed in."""
    from kloppy.infra.serializers.event.statsperform import formation_mapping as formations

    def numbers(qualifier: int) -> list[int | None]:
        words = str(event.qualifiers.get(qualifier)).replace(",", " ").split()
        return [int(word) if word.isdecimal() else None for word in words]

    formation = formations.formation_id_mapping.get(numbers(_FORMATION)[0])
    positions = formations.formation_position_mapping.get(formation, {})
    players = str(event.qualifiers.get(_SQUAD) or "").split(",")
    for player, listed, slot, shirt in zip_longest(
        players, *map(numbers, (_POSITIONS, _SLOTS, _SHIRTS))
    ):
        starts = listed in (1, 2, 3, 4)  # these are also the roles, and 5 is the bench
        role = spadl.role_id(positions.get(slot)) or listed
        yield event.team, ident(player), None, role if starts else 0, starts, shirt


def _read(events: Iterable[Raw]) -> Iterator[Event]:
    began: dict[int, datetime] = {}
    latest = 0, 0.0
    for raw in events:
        seconds = raw.clock - (*spadl.PERIOD_START_S, 7200)[raw.period - 1]
        if raw.entered and raw.type == START:
            began.setdefault(raw.period, raw.entered)
        if raw.entered and raw.period in began:
            finer = raw.entered.timestamp() - began[raw.period].timestamp() - seconds
            seconds += min(max(finer, 0), 0.99) * (abs(finer) < 2)
        latest = max(latest, (raw.period, seconds)) if latest[0] else (raw.period, seconds)
        kind, result = _action(raw)
        yield Event(
            raw.id,
            *latest,
            raw.team,
            raw.player,
            _OTHERS.get(raw.type, f"type {raw.type}"),
            kind,
            result,
            _bodypart(raw, kind),
            metres(raw.x, raw.y, 100, 100),
            _end(raw),
        )


def _action(raw: Raw) -> tuple[str | None, str]:
    has, result = raw.qualifiers.keys(), "success" if raw.success else "fail"
    if raw.type in (_PASS, _OFFSIDE_PASS):
        return _pass(set(has)), "offside" if raw.type == _OFFSIDE_PASS else result
    if raw.type in _SHOTS:
        scored = raw.type == _GOAL and _DISALLOWED not in has
        if _OWN_GOAL in has:
            return "bad_touch", "owngoal" if scored else "fail"
        kind = "shot_penalty" if _PENALTY in has else "shot_freekick" if _DIRECT in has else "shot"
        return kind, "success" if scored else "fail"
    if raw.type == _SAVE:
        return "interception" if _OUTFIELD_BLOCK in has else "keeper_save", result
    if raw.type in (_FOUL, _TOUCH):  # a success is the player who was fouled, or a deflection
        return None if raw.success else "foul" if raw.type == _FOUL else "bad_touch", result
    if raw.type == _CARD and _RESCINDED not in has:
        return next((card for q, card in _CARDS.items() if q in has), None), result
    return _PLAIN.get(raw.type), result


def _pass(has: set[int]) -> str:
    if _THROW_IN in has:
        return "throw_in"
    if _FREE_KICK in has:
        return "freekick_crossed" if has & {_CROSS, _LONG, _CHIPPED} else "freekick_short"
    if _CORNER in has:
        return "corner_crossed" if _CROSS in has else "corner_short"
    return "goalkick" if _GOAL_KICK in has else "cross" if _CROSS in has else "pass"


def _bodypart(raw: Raw, kind: str | None) -> str:
    by_hand = any(q in raw.qualifiers for q in _BY_HAND) or (kind or "").startswith("keeper")
    named = (part for qualifier, part in _BODYPARTS.items() if qualifier in raw.qualifiers)
    return next(named, "other" if by_hand else "foot")


def _end(raw: Raw) -> Point | None:
    def value(qualifier: int) -> float | None:
        return float(given) if (given := raw.qualifiers.get(qualifier)) not in (None, "") else None

    if raw.type in (_PASS, _OFFSIDE_PASS):
        return metres(value(140), value(141), 100, 100)
    if (
        raw.type in _SHOTS and _OWN_GOAL not in raw.qualifiers
    ):  # where it was blocked, or the goal line
        return metres(value(146), value(147), 100, 100) or metres(100, value(102), 100, 100)
    return None
