"""A feed whose events are read one by one, in order, and so cannot look ahead.

A provider's reader turns each raw event into ``Event``s. What a later event says of an earlier one,
such as a card for a foul, is a notice, and is settled here for all of them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.build import CLEARANCE_ENDS, build_match
from pitchmamba.data.feed import Cut
from pitchmamba.data.files import expecting
from pitchmamba.data.match import (
    ACTIONS,
    PLAYERS,
    TIMED_CHANGES,
    Match,
    MatchInfo,
    from_rows,
)
from pitchmamba.data.providers.facts import ident
from pitchmamba.data.sense.direction import facing_right
from pitchmamba.data.sense.places import GOAL_KICK_SPOT, PENALTY_SPOT

Point = tuple[float, float]
#: Notices, which stand where an action has its type.
OFFSIDE, YELLOW, RED, OFF, ON = "offside", "yellow_card", "red_card", "off", "on"
_FOUL = "foul"
_SPOTS = {"goalkick": GOAL_KICK_SPOT, "shot_penalty": PENALTY_SPOT, "keeper_save": (2.0, 34.0)}
_COLUMNS = {
    name: (ACTIONS | {"end_late": pl.Boolean, "period_id": pl.Int64})[name]
    for name in (
        "original_event_id",
        "period_id",
        "time_seconds",
        "team_id",
        "player_id",
        "type_id",
        "result_id",
        "known_result_id",
        "bodypart_id",
        *spadl.PLACES,
        "end_late",
        "recipient_id",
        "provider_xg",
    )
}


class Event(NamedTuple):
    """An action, a notice, or with no ``type`` something else that the provider logs."""

    id: str
    period: int
    seconds: float
    team: str | None
    player: str | None
    #: The provider's own word for it.
    kind: str
    type: str | None = None
    result: str = "success"
    bodypart: str = "foot"
    #: Metres. An action without a start is put where the ball last was.
    start: Point | None = None
    end: Point | None = None
    #: Whether, for want of an end, it ends where the next event with a place is.
    ends_at_next: bool = False
    recipient: str | None = None
    xg: float | None = None
    #: The result that a later notice gave it.
    final: str | None = None


def metres(x: float | None, y: float | None, length: float = 1, width: float = 1) -> Point | None:
    """From a pitch of that size with its origin at the bottom left."""
    if x is None or y is None or x != x or y != y:
        return None
    return spadl.LENGTH_M * min(max(x / length, 0), 1), spadl.WIDTH_M * min(max(y / width, 0), 1)


def opposite(point: Point | None) -> Point | None:
    return point and (spadl.LENGTH_M - point[0], spadl.WIDTH_M - point[1])


def into_box(point: Point | None) -> bool:
    """For a team that plays left to right."""
    return point is not None and point[0] > spadl.LENGTH_M - 16.5 and abs(point[1] - 34) < 20.16


@dataclass(frozen=True)
class Log:
    info: MatchInfo
    #: The provider's own events in order of time, each with an ``id``.
    events: Sequence[Any]
    read: Callable[[Iterable[Any]], Iterator[Event]]
    #: Rows of ``PLAYERS`` and of ``TIMED_CHANGES``.
    players: Sequence[tuple[Any, ...]] = ()
    changes: Sequence[tuple[Any, ...]] = ()
    #: Whether places are on one map of the pitch, and not each facing the acting team's way.
    one_map: bool = False
    #: On one map: whether the home team attacks to the right, in the periods where that is stated.
    home_attacks_right: dict[int, bool] = field(default_factory=dict)
    until: Cut | None = None

    def cut(self, at: Cut) -> "Log":
        last = max(n for n, e in enumerate(self.events) if ident(e.id) == at.original_event_id)
        changes = [c for c in self.changes if c[3:5] < (at.period_id, at.time_seconds)]
        info = replace(self.info, stated_score=None)
        return replace(self, info=info, events=self.events[: last + 1], changes=changes, until=at)

    def convert(self) -> Match | None:
        repairs = Counter[str]()
        with expecting(f"{self.info.provider} events", self.info.origin):
            events = self._events(repairs)
            rows, changes = _settled(events, self.one_map, repairs)
        if not rows:
            return None
        actions = from_rows(rows, _COLUMNS)
        if self.one_map:
            home = self.info.home_team_id
            actions = facing_right(actions, home, self.home_attacks_right, repairs)
        actions = _with_places(actions, repairs).with_columns(CLEARANCE_ENDS)
        used = {event.id for event in events if event.type}
        unused = Counter(event.kind for event in events if event.id not in used)
        return build_match(
            replace(self.info.counting(repairs), unused=dict(unused)),
            actions,
            from_rows(self.players, PLAYERS),
            from_rows([*self.changes, *changes], TIMED_CHANGES),
        )

    def _events(self, repairs: Counter[str]) -> list[Event]:
        once: dict[Any, Any] = {}
        for raw in self.events:
            once.setdefault((raw.id, getattr(raw, "part", 0)), raw)
        repairs["repeated event dropped"] += len(self.events) - len(once)
        events = list(self.read(iter(once.values())))
        if at := self.until:
            own = [n for n, e in enumerate(events) if e.id == at.original_event_id and _acts(e)]
            last = events[own[at.part]]
            events[own[at.part] :] = [last if at.ended else _falsified(last)]
        return events


def _acts(event: Event) -> bool:
    return event.type in spadl.TYPES and event.team is not None


def _falsified(event: Event) -> Event:
    if event.start is None or event.result == "owngoal" or event.type == "keeper_save":
        return event._replace(recipient=None)  # its type is what gives it a place
    return event._replace(
        type="cross" if event.type == "pass" else "pass",
        result="fail" if event.result == "success" else "success",
        bodypart="head" if event.bodypart == "foot" else "foot",
        end=((event.start[0] + 37) % spadl.LENGTH_M, (event.start[1] + 23) % spadl.WIDTH_M),
        ends_at_next=False,
    )


def _settled(
    events: list[Event], one_map: bool, repairs: Counter[str]
) -> tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]:
    """The actions' rows, and the changes. A notice changes the last action, and no earlier one."""
    actions: list[Event] = []
    changes: list[tuple[Any, ...]] = []
    #: Each team's halves of a substitution that still lack the other half.
    waiting: defaultdict[tuple[Any, Any], list[str | None]] = defaultdict(list)
    for event in events:
        last = actions[-1] if actions and actions[-1].period == event.period else None
        if last and last.ends_at_next and not last.end and event.start:
            same_way = one_map or event.team == last.team
            last = actions[-1] = last._replace(
                end=event.start if same_way else opposite(event.start)
            )
        now = event.period, max(last.seconds, 0) if last else -1e9
        if _acts(event):
            actions.append(event)
        elif event.type in spadl.TYPES:
            repairs["action without a team dropped"] += 1
        elif event.type == OFFSIDE:
            if last and last.team == event.team and spadl.TYPES.index(last.type) in spadl.PASSES:
                actions[-1] = last._replace(final=OFFSIDE)
        elif event.type in (YELLOW, RED):
            if (
                last
                and last.type == _FOUL
                and last.team == event.team
                and last.player in (event.player, None)
            ):
                actions[-1] = last._replace(final=event.type)
            else:
                repairs["card that is not for the action before it left off the actions"] += 1
        elif event.type in (OFF, ON):
            waiting[event.team, event.type].append(event.player)
            if waiting[event.team, OFF] and waiting[event.team, ON]:
                pair = (waiting[event.team, half].pop(0) for half in (OFF, ON))
                changes.append((event.team, *pair, *now))
        if event.type == RED and event.player:
            changes.append((event.team, event.player, None, *now))
    return [_row(action) for action in actions], changes


def _row(event: Event) -> tuple[Any, ...]:
    return (
        event.id,
        event.period,
        event.seconds,
        event.team,
        event.player,
        spadl.TYPES.index(event.type),
        spadl.RESULTS.index(event.final or event.result),
        spadl.RESULTS.index("fail" if event.result == OFFSIDE else event.result),
        spadl.BODYPARTS.index(event.bodypart),
        *(event.start or (None, None)),
        *(event.end or (None, None)),
        event.ends_at_next,
        event.recipient,
        event.xg,
    )


def _with_places(actions: pl.DataFrame, repairs: Counter[str]) -> pl.DataFrame:
    """Give an action with no start the spot for its type, or else where the ball was last logged.

    One that does not move the ball ends where it starts.
    """
    repairs["action without a place put where the ball last was"] += actions["start_x"].null_count()
    other_team = pl.col("team_id") != actions["team_id"][0]
    moves = pl.col("type_id").is_in([*spadl.PASSES, *spadl.SHOTS]) | spadl.is_type("dribble")
    for number, (axis, size) in enumerate((("x", spadl.LENGTH_M), ("y", spadl.WIDTH_M))):
        start, end = f"start_{axis}", f"end_{axis}"
        spot = pl.coalesce(pl.when(spadl.is_type(t)).then(at[number]) for t, at in _SPOTS.items())
        ball = pl.coalesce(pl.when(~pl.col("end_late")).then(end), start, spot)
        ball = pl.when(other_team).then(size - ball).otherwise(ball).forward_fill().shift()
        ball = pl.when(other_team).then(size - ball).otherwise(ball)
        actions = actions.with_columns(pl.coalesce(start, spot, ball).alias(start))
        actions = actions.with_columns(pl.coalesce(end, pl.when(~moves).then(start)).alias(end))
    return actions
