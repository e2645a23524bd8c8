"""Sportec's events for the German leagues, with the match's information beside them."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

from pitchmamba.data import spadl
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Feed, Reading, Source
from pitchmamba.data.files import File, read_xml
from pitchmamba.data.finding.kinds import Kind
from pitchmamba.data.finding.shelf import Shelf
from pitchmamba.data.match import MatchInfo
from pitchmamba.data.providers.facts import stated_score
from pitchmamba.data.providers.log import OFF, OFFSIDE, ON, RED, YELLOW, Event, Log, metres

_PERIODS = {
    "firstHalf": 1,
    "secondHalf": 2,
    "firstHalfExtra": 3,
    "secondHalfExtra": 4,
    "penaltyShootout": 5,
}
_FEET = {"leftLeg": "foot_left", "rightLeg": "foot_right", "head": "head", "upperBody": "other"}
_ROLES = {
    1: "TW",
    2: "IVL IVR IVZ LV RV",
    3: "DML DMR DMZ DLM DRM HL HR MZ LM RM OLM ORM OHL OHR ZO ZD",
    4: "LA RA HST STL STR STZ",
}


class Raw(NamedTuple):
    id: str
    #: The names of the event's nested elements, and all their attributes.
    tags: tuple[str, ...]
    facts: dict[str, Any]

    @property
    def time(self) -> float:
        return datetime.fromisoformat(self.facts["EventTime"]).timestamp()


def find(shelf: Shelf) -> Iterator[Source]:
    for file in shelf.take(Kind.SPORTEC_EVENTS):
        yield Reading(read, (file, shelf.partner(file, Kind.SPORTEC_META, required=True)))


def read(file: File, meta_file: File) -> Iterator[Feed]:
    events = []
    for node in read_xml(file).iter("Event"):
        parts = list(node.iter())
        block = node.find(".//BlockedShot")  # whose player is not the one who shoots
        facts = {k: v for part in parts if part is not block for k, v in part.attrib.items()}
        events.append(Raw(facts["EventId"], tuple(p.tag for p in parts[1:]), facts))
    meta = read_xml(meta_file)
    general, ground = (
        next((dict(found.attrib) for found in meta.iter(tag)), {})
        for tag in ("General", "Environment")
    )
    game_id = general["MatchId"]
    if events and (stated := events[0].facts.get("MatchId", game_id)) != game_id:
        raise PitchMambaError(f"{file}: holds match {stated}, but {meta_file} is for {game_id}.")
    home, away = sorted(meta.iter("Team"), key=lambda team: team.get("Role") != "home")
    info = MatchInfo(
        "sportec",
        game_id,
        home.attrib["TeamId"],
        away.attrib["TeamId"],
        str(file),
        {team.attrib["TeamId"]: team.get("TeamName", "") for team in (home, away)},
        (general.get("KickoffTime") or general.get("PlannedKickoffTime") or "")[:19] or None,
        general.get("CompetitionName"),
        stated_score=stated_score(*general.get("Result", "").split(":")),
    )
    players = [
        (
            team.get("TeamId"),
            player.get("PersonId"),
            player.get("Shortname"),
            _role(player.get("PlayingPosition")),
            player.get("Starting") == "true",
            int(player.get("ShirtNumber") or 0) or None,
        )
        for team in (home, away)
        for player in team.iter("Player")
    ]
    pitch = float(ground.get("PitchX", spadl.LENGTH_M)), float(ground.get("PitchY", spadl.WIDTH_M))
    yield sportec_log(info, events, players, pitch)


def sportec_log(
    info: MatchInfo, events: list[Raw], players: list[tuple[Any, ...]], pitch: tuple[float, float]
) -> Log:
    if not min(pitch) > 0:
        raise PitchMambaError(f"{info.origin}: its pitch measures {pitch[0]:g} by {pitch[1]:g} m.")
    facts = [event.facts for event in events]
    enter = [
        (f.get("Team"), f["PlayerIn"], None, _role(f.get("PlayingPosition")))
        for f in facts
        if "PlayerIn" in f
    ]
    # The kick-off that opens a period says which team stands on the left.
    sides = {
        _PERIODS[f["GameSection"]]: f["TeamLeft"] == info.home_team_id
        for f in facts
        if "TeamLeft" in f and f.get("GameSection") in _PERIODS
    }
    reader = partial(_read, teams=(info.home_team_id, info.away_team_id), pitch=pitch)
    return Log(info, sorted(events, key=lambda e: e.time), reader, players + enter, (), True, sides)


def _role(position: str | None) -> int:
    return next((role for role, codes in _ROLES.items() if position in codes.split()), 0)


def _read(
    events: Iterable[Raw], teams: tuple[str, str], pitch: tuple[float, float]
) -> Iterator[Event]:
    period, began, playing = 1, None, False
    for raw in events:
        facts, tags = raw.facts, raw.tags
        if "KickOff" in tags and "GameSection" in facts:
            period, began, playing = _PERIODS[facts["GameSection"]], raw.time, True
        elif "PenaltyShootout" in tags or facts.get("GameSection") == "penaltyShootout":
            period = 5
        x, y = (float(facts.get(f"{axis}-Position", "nan")) for axis in "XY")
        event = Event(
            raw.id,
            # What is logged during a break, such as a substitution, belongs to the next period.
            min(5, period + (began is not None and not playing)),
            raw.time - began if began and playing else 0,
            facts.get("Team"),
            facts.get("Player"),
            tags[0] if tags else "empty",
            start=metres(x, y, *pitch),
        )
        yield from _actions(raw, event, teams[event.team == teams[0]]) or [event]
        playing &= "FinalWhistle" not in tags


def _actions(raw: Raw, event: Event, rival: str) -> list[Event]:
    facts, tags = raw.facts, raw.tags
    if "Play" in tags:
        arrives = facts.get("Evaluation", "").startswith("successful")
        by_hand = "ThrowIn" in tags or facts.get("GoalKeeperAction") == "throwOut"
        return [
            event._replace(
                type=_pass(tags, facts),
                result="success" if arrives else "fail",
                bodypart="other" if by_hand else "foot",
                ends_at_next=True,
                recipient=facts.get("Recipient") if arrives else None,
            )
        ]
    if "ShotAtGoal" in tags:
        return _shot(raw, event, rival)
    if "TacklingGame" in tags and facts.get("Type") != "air":
        return _duel(facts, event)
    if "Foul" in tags:
        team, player = facts.get("TeamFouler"), facts.get("Fouler")
        return [event._replace(team=team, player=player, type="foul", result="fail")]
    if "Substitution" in tags:
        halves = (OFF, "PlayerOut"), (ON, "PlayerIn")
        return [event._replace(type=half, player=facts[key]) for half, key in halves]
    if "OwnGoal" in tags:
        return [event._replace(type="bad_touch", result="owngoal")]
    if "Caution" in tags:
        return [event._replace(type=YELLOW if facts.get("CardColor") == "yellow" else RED)]
    if "Offside" in tags:
        return [event._replace(type=OFFSIDE)]
    if facts.get("DefensiveClearance") == "true":
        return [event._replace(type="clearance")]
    return [event._replace(type="interception")] if facts.get("Type") == "InterceptedBall" else []


def _pass(tags: tuple[str, ...], facts: dict[str, Any]) -> str:
    crossed = "Cross" in tags
    if "CornerKick" in tags:
        return "corner_crossed" if crossed else "corner_short"
    if "FreeKick" in tags:
        return "freekick_crossed" if crossed or facts.get("Height") == "high" else "freekick_short"
    if "ThrowIn" in tags:
        return "throw_in"
    return "goalkick" if "GoalKick" in tags else "cross" if crossed else "pass"


def _shot(raw: Raw, event: Event, rival: str) -> list[Event]:
    """The shot, and the save that the same event records."""
    facts, tags = raw.facts, raw.tags
    kind = (
        "shot_penalty" if "Penalty" in tags else "shot_freekick" if "FreeKick" in tags else "shot"
    )
    shot = event._replace(
        type=kind,
        result="success" if "SuccessfulShot" in tags else "fail",
        bodypart=_FEET.get(facts.get("TypeOfShot", ""), "foot"),
        end=event.start if "BlockedShot" in tags else None,
        xg=float(facts["xG"]) if "xG" in facts else None,
    )
    keeper = event._replace(team=rival, player=facts.get("GoalKeeper"), start=None)
    return [shot] + [keeper._replace(type="keeper_save", bodypart="other")] * ("SavedShot" in tags)


def _duel(facts: dict[str, Any], event: Event) -> list[Event]:
    """A take-on by the player on the ball, or else a tackle by the other. A foul is its own event."""
    winner, loser = (
        event._replace(team=facts.get(f"{who}Team"), player=facts.get(who), result=result)
        for who, result in (("Winner", "success"), ("Loser", "fail"))
    )
    kept = facts.get("WinnerRole") == "withBallControl"
    carrier, tackler = (winner, loser) if kept else (loser, winner)
    dribbled = "DribbleEvaluation" in facts or facts.get("WinnerResult") == "dribbledAround"
    tackled = facts.get("WinnerResult") != "fouled" and not (dribbled and kept)
    return [carrier._replace(type="take_on")] * dribbled + [
        tackler._replace(type="tackle")
    ] * tackled
