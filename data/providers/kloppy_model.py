"""kloppy's own model of events, for a data set that has no raw events of a provider that we read."""

from collections.abc import Iterable, Iterator
from typing import Any

from pitchmamba.data.match import MatchInfo
from pitchmamba.data.providers.log import OFF, ON, RED, YELLOW, Event, Log, Point, metres

#: The first entry whose words an event has, among its type, qualifiers and result, gives its type.
_TYPES = (
    ("bad_touch", "SHOT OWN_GOAL"),
    ("shot_penalty", "SHOT PENALTY"),
    ("shot_freekick", "SHOT FREE_KICK"),
    ("shot", "SHOT"),
    ("corner_crossed", "PASS CORNER_KICK LOFTED"),
    ("corner_short", "PASS CORNER_KICK"),
    ("freekick_crossed", "PASS FREE_KICK LOFTED"),
    ("freekick_short", "PASS FREE_KICK"),
    ("goalkick", "PASS GOAL_KICK"),
    ("throw_in", "PASS THROW_IN"),
    ("cross", "PASS CROSS"),
    ("pass", "PASS"),
    ("tackle", "DUEL TACKLE"),
    ("tackle", "DUEL SLIDING_TACKLE"),
    ("keeper_save", "GOALKEEPER SAVE"),
    ("keeper_claim", "GOALKEEPER CLAIM"),
    ("keeper_claim", "GOALKEEPER SMOTHER"),
    ("keeper_punch", "GOALKEEPER PUNCH"),
    ("keeper_pick_up", "GOALKEEPER PICK_UP"),
    ("take_on", "TAKE_ON"),
    ("dribble", "CARRY"),
    ("clearance", "CLEARANCE"),
    ("interception", "INTERCEPTION"),
    ("bad_touch", "MISCONTROL"),
    ("foul", "FOUL_COMMITTED"),
    (YELLOW, "CARD FIRST_YELLOW"),
    (RED, "CARD"),
    (OFF, "SUBSTITUTION"),
)
_LOFTED = {"CROSS", "CHIPPED_PASS", "HIGH_PASS", "LONG_BALL"}
_SUCCEEDS = {"COMPLETE", "GOAL", "SUCCESS", "WON", "CARRY", "CLEARANCE", "GOALKEEPER"}
_RESULTS = {"OFFSIDE": "offside", "OWN_GOAL": "owngoal"} | dict.fromkeys(_SUCCEEDS, "success")
_BODYPARTS = {
    "HEAD": "head",
    "RIGHT_FOOT": "foot_right",
    "LEFT_FOOT": "foot_left",
    "THROW_IN": "other",
}
_ENDS = ("receiver_coordinates", "end_coordinates", "result_coordinates")


def marks(event: Any) -> set[str]:
    return {getattr(qualifier.value, "name", "") for qualifier in event.qualifiers or ()}


def model_log(dataset: Any, info: MatchInfo, players: list[tuple[Any, ...]]) -> Log:
    dataset = dataset.filter(lambda event: event.period and event.team).transform(
        to_coordinate_system="kloppy", to_orientation="ACTION_EXECUTING_TEAM"
    )
    events = sorted(_events(dataset.events), key=lambda event: (event.period, event.seconds))
    return Log(info, events, iter, players)


def _metres(point: Any) -> Point | None:
    return metres(point.x, 1 - point.y) if point and point.y is not None else None


def _events(events: Iterable[Any]) -> Iterator[Event]:
    for e in events:
        named = (e.event_type, e.result, getattr(e, "card_type", None))
        words = marks(e) | {each.name for each in named if each}
        words |= {"LOFTED"} if words & _LOFTED else set()
        event = Event(
            f"{e.event_id}{'-card' * ('CARD' in words)}",  # a card has the id of its foul
            e.period.id,
            e.timestamp.total_seconds(),
            str(e.team.team_id),
            e.player and str(e.player.player_id),
            e.event_name,
            next((kind for kind, needs in _TYPES if words.issuperset(needs.split())), None),
            next((result for word, result in _RESULTS.items() if word in words), "fail"),
            next((part for word, part in _BODYPARTS.items() if word in words), "foot"),
            _metres(e.coordinates),
            _metres(next(filter(None, (getattr(e, end, None) for end in _ENDS)), None)),
        )
        yield event
        if enters := getattr(e, "replacement_player", None):
            yield event._replace(id=f"{event.id}-on", type=ON, player=str(enters.player_id))
