"""Wyscout's two versions of an event, both read into the terms of the older one."""

from typing import Any, Literal

from msgspec import Struct, field

from pitchmamba.data.providers import wyscout_actions as v2

Period = Literal["1H", "2H", "E1", "E2", "1E", "2E", "P"]
PERIODS = {"1H": 1, "2H": 2, "E1": 3, "E2": 4, "1E": 3, "2E": 4, "P": 5}
_PERIOD_START_S = (0, 2700, 5400, 6300, 7200)


class _XY(Struct, gc=False):
    x: float | None = None
    y: float | None = None


class _Tag(Struct, gc=False):
    id: int


_NOWHERE = _XY()


class Event(Struct, rename="camel", gc=False):
    """Some files keep the numbers of the kinds under the keys for their names."""

    id: int
    match_id: int
    match_period: Period
    event_sec: float
    team_id: int
    positions: list[_XY]
    tags: list[_Tag]
    player_id: int | None = None
    event_id: int | None = None
    sub_event_id: int | str | None = None
    event_name: int | str | None = None
    sub_event_name: int | str | None = None

    def row(self) -> tuple[Any, ...]:
        """The match's id, and ``EVENTS``' columns."""
        start, end = (self.positions[0], self.positions[-1]) if self.positions else (_NOWHERE,) * 2
        numbered, tags = self.event_id is not None, 0
        for tag in self.tags:
            tags |= v2.TAGS.get(tag.id, 0)
        return (
            self.match_id,
            self.id,
            PERIODS[self.match_period],
            self.event_sec,
            self.team_id,
            self.player_id or 0,
            self.event_id if numbered else int(self.event_name),  # type: ignore[arg-type]
            int((self.sub_event_id if numbered else self.sub_event_name) or 0),
            tags,
            start.x,
            start.y,
            end.x,
            end.y,
            None,
            None,
        )


class Person(Struct):
    id: int | None = None
    name: str | None = None
    position: str | None = None


class _Type(Struct):
    primary: str
    secondary: list[str] = []


class _Details(Struct, rename="camel"):
    """Of a pass, a carry, a shot, a duel or an infraction."""

    accurate: bool | None = None
    height: str | None = None
    recipient: Person | None = None
    end_location: _XY | None = None
    body_part: str | None = None
    is_goal: bool | None = None
    goal_zone: str | None = None
    xg: float | None = None
    duel_type: str | None = None
    take_on: bool | None = None
    kept_possession: bool | None = None
    stopped_progress: bool | None = None
    recovered_possession: bool | None = None
    yellow_card: bool | None = None
    red_card: bool | None = None
    type: str | None = None


_PLAIN = {
    "acceleration": (v2.ON_THE_BALL, v2.ACCELERATION),
    "clearance": (v2.ON_THE_BALL, v2.CLEARANCE),
    "touch": (v2.ON_THE_BALL, v2.TOUCH),
    "own_goal": (v2.ON_THE_BALL, v2.TOUCH),
    "corner": (v2.FREE_KICK, v2.CORNER),
    "goal_kick": (v2.FREE_KICK, v2.GOAL_KICK),
    "throw_in": (v2.FREE_KICK, v2.THROW_IN),
    "penalty": (v2.FREE_KICK, v2.PENALTY),
    "postmatch_penalty": (v2.FREE_KICK, v2.PENALTY),
    "shot": (v2.SHOT, v2.OPEN_SHOT),
    "shot_against": (v2.SAVE, 90),
    "offside": (v2.OFFSIDE, 0),
    "goalkeeper_exit": (v2.EXIT, 40),
    "fairplay": (v2.PASS, v2.SIMPLE_PASS),
}
_PASSES = {"cross": v2.CROSS, "hand_pass": v2.HAND_PASS, "head_pass": v2.HEAD_PASS}
_FREE_KICKS = {"free_kick_shot": v2.DIRECT_KICK, "free_kick_cross": v2.CROSSED_KICK}
_DUELS = {
    "aerial_duel": v2.AIR_DUEL,
    "offensive_duel": v2.ATTACKING_DUEL,
    "defensive_duel": v2.DEFENDING_DUEL,
}
_INFRACTIONS = {
    "hand_foul": v2.HAND_FOUL,
    "out_of_play_foul": 22,
    "protest_foul": 23,
    "time_lost_foul": 24,
    "simulation_foul": v2.SIMULATION,
    "late_card_foul": 26,
}
_BY_WORD = {
    "interception": v2.INTERCEPTION,
    "sliding_tackle": v2.SLIDING,
    "cross_blocked": v2.BLOCKED,
    "fairplay": v2.FAIR_PLAY,
    "own_goal": v2.OWN_GOAL,
    "goal": v2.GOAL,
    "high": v2.HIGH,
    "blocked": v2.BLOCKED,
    "left_foot": v2.LEFT_FOOT,
    "right_foot": v2.RIGHT_FOOT,
    "head_or_other": v2.HEAD,
    "bc": v2.BLOCKED,
}
# A zone is g, o or p, for in the goal, out or the post, and then where.
_ZONES = "gb gbr gc gl glb gr gt gtl gtr obr ol olb or ot otl otr pbr pl plb pr pt ptl ptr"
_BY_WORD |= dict(zip(_ZONES.split(), range(1201, 1224), strict=True))
_NONE = _Details()


class EventV3(Struct, rename="camel"):
    id: int
    match_id: int
    match_period: Period
    match_timestamp: str
    type: _Type
    team: Person
    opponent_team: Person | None = None
    player: Person | None = None
    location: _XY | None = None
    pass_: _Details | None = field(default=None, name="pass")
    carry: _Details | None = None
    shot: _Details | None = None
    ground_duel: _Details | None = None
    infraction: _Details | None = None

    def row(self) -> tuple[Any, ...]:
        """The match's id, and ``EVENTS``' columns."""
        period, (event, subtype) = PERIODS[self.match_period], self._kind()
        hours, minutes, seconds = map(float, self.match_timestamp.split(":"))
        start, passed = self.location or _NOWHERE, self.pass_ or _NONE
        end = passed.end_location or _NOWHERE
        if event == v2.SAVE:  # its own place, where the older version has the shot's, turned
            end = _XY(100 - (start.x or 0), 100 - (start.y or 50))
        elif self.shot and event != v2.PASS:
            end = _XY(100, 50)
        return (
            self.match_id,
            self.id,
            period,
            round(3600 * hours + 60 * minutes + seconds - _PERIOD_START_S[period - 1], 3),
            self.team.id,
            (self.player and self.player.id) or 0,
            event,
            subtype,
            self._tags(event),
            start.x,
            start.y,
            end.x,
            end.y,
            passed.recipient.id if passed.recipient and passed.accurate else None,
            self.shot and self.shot.xg,
        )

    def _kind(self) -> tuple[int, int]:
        primary, words = self.type.primary, self.type.secondary

        def among(subtypes: dict[str, int], otherwise: int) -> int:
            return next((subtype for word, subtype in subtypes.items() if word in words), otherwise)

        if primary == "pass" or (primary == "interception" and self.pass_):
            return v2.PASS, among(_PASSES, v2.SIMPLE_PASS)
        if primary == "interception" and self.shot:
            return _PLAIN["shot"]
        if primary == "interception":
            moved_on = {
                "head_pass": v2.CLEARANCE,
                "clearance": v2.CLEARANCE,
                "acceleration": v2.ACCELERATION,
            }
            return v2.ON_THE_BALL, among(moved_on, v2.TOUCH)
        if primary == "free_kick":
            return v2.FREE_KICK, among(_FREE_KICKS, v2.SHORT_KICK)
        if primary == "duel":
            return v2.DUEL, among(_DUELS, v2.LOOSE_BALL)
        if primary == "infraction":
            return v2.FOUL, _INFRACTIONS.get((self.infraction or _NONE).type or "", 20)
        return _PLAIN.get(primary, (v2.INTERRUPTION, v2.BALL_OUT if "ball_out" in words else 51))

    def _tags(self, event: int) -> int:
        passed, shot, duel, foul = (
            details or _NONE
            for details in (self.pass_, self.shot, self.ground_duel, self.infraction)
        )
        words = (
            self.type.primary,
            *self.type.secondary,
            passed.height,
            shot.body_part,
            shot.goal_zone,
        )
        tags = {_BY_WORD[word] for word in words if word in _BY_WORD}
        succeeded = {
            v2.DUEL: duel.kept_possession or duel.stopped_progress or duel.recovered_possession,
            v2.SAVE: "conceded_goal" not in words,
        }.get(event, passed.accurate)
        for tag, holds in {
            v2.GOAL: shot.is_goal,
            v2.TAKE_ON[0]: duel.take_on and duel.duel_type == "dribble",
            v2.YELLOW: foul.yellow_card and not foul.red_card,
            v2.DISMISSAL[0]: foul.red_card,
            v2.ACCURATE: succeeded,
            v2.INACCURATE: not succeeded and (self.pass_ or event in (v2.DUEL, v2.SAVE)),
        }.items():
            tags |= {tag} if holds else set()
        return v2.bits(*tags)
