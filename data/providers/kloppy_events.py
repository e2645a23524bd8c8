"""An event data set that kloppy has loaded.

kloppy's own model loses tackles, crosses, cards and more, but it keeps each provider's raw event.
Those go to the same readers as the files do.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from pitchmamba.data import spadl
from pitchmamba.data.feed import Feed
from pitchmamba.data.files import shaped
from pitchmamba.data.match import MatchInfo
from pitchmamba.data.providers import (
    datafactory,
    impect,
    metrica,
    opta,
    sportec,
    statsbomb,
    wyscout,
)
from pitchmamba.data.providers.facts import ident, stated_score
from pitchmamba.data.providers.kloppy_model import marks, model_log
from pitchmamba.data.providers.statsbomb_events import Event as StatsBombEvent
from pitchmamba.data.providers.statsbomb_frames import Frame, Seen
from pitchmamba.data.providers.wyscout_events import Event as WyscoutEvent
from pitchmamba.data.providers.wyscout_events import EventV3

ORIGIN = "the kloppy data set"


def read(dataset: Any) -> Iterator[Feed]:
    meta = dataset.metadata
    home, away = sorted(meta.teams, key=lambda team: team.ground.value != "home")
    # kloppy makes several events of some raw ones.
    events = list({id(e.raw_event): e for e in reversed(dataset.events) if e.raw_event}.values())[
        ::-1
    ]
    first = next(iter(dataset.events), None)
    info = MatchInfo(
        meta.provider.value,
        str(meta.game_id or f"from-event-{first and first.event_id}"),
        str(home.team_id),
        str(away.team_id),
        ORIGIN,
        {str(team.team_id): team.name for team in meta.teams if team.name},
        meta.date and meta.date.replace(tzinfo=None).isoformat(),
        stated_score=stated_score(meta.score.home, meta.score.away) if meta.score else None,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the pitch size that kloppy assumes
        if events and info.provider in _BY_PROVIDER:
            feed = _BY_PROVIDER[info.provider](dataset, events, info)
        else:
            feed = model_log(dataset, info, _players(dataset))
    yield feed


def _players(dataset: Any) -> list[tuple[Any, ...]]:
    return [
        (
            str(team.team_id),
            str(p.player_id),
            p.name or p.full_name,
            spadl.role_id((p.attributes or {}).get("position_type") or p.starting_position),
            bool(p.starting),
            int(p.jersey_no) if str(p.jersey_no).isdecimal() else None,
        )
        for team in dataset.metadata.teams
        for p in team.players
    ]


def _substitutions(dataset: Any) -> list[Any]:
    return [e for e in dataset.events if e.event_type.name == "SUBSTITUTION" and e.player]


def _changes(dataset: Any) -> list[tuple[Any, ...]]:
    return [
        (
            str(e.team.team_id),
            str(e.player.player_id),
            e.replacement_player and str(e.replacement_player.player_id),
            e.period.id,
            e.timestamp.total_seconds() - 1e-3,
        )
        for e in _substitutions(dataset)
    ]


def _entering(dataset: Any) -> list[tuple[Any, ...]]:
    """The roles that substitutes take."""
    return [
        (str(e.team.team_id), str(e.replacement_player.player_id), None, spadl.role_id(e.position))
        for e in _substitutions(dataset)
        if e.replacement_player
    ]


def _statsbomb(dataset: Any, events: list[Any], info: MatchInfo) -> Feed:
    raw = shaped([e.raw_event for e in events], list[StatsBombEvent], ORIGIN, "StatsBomb events")
    listing = statsbomb.Listing(
        info.game_id, info.home_team_id, info.kickoff, score=info.stated_score
    )
    frames, repairs = [], {}
    if any(e.freeze_frame and e.freeze_frame.other_data.get("visible_area") for e in events):
        turned = dataset.transform(
            to_coordinate_system="statsbomb", to_orientation="ACTION_EXECUTING_TEAM"
        )
        frames = [_frame(e) for e in turned.events if e.freeze_frame and e.raw_event]
        shots = sum(bool(e.shot and e.shot.freeze_frame) for e in raw)
        repairs = {"shot's own freeze frame used for the 360 frame that kloppy drops": shots}
    feed = statsbomb.statsbomb_feed(listing, ORIGIN, raw, [], frames)
    return replace(feed, info=feed.info.counting(repairs), players=feed.players + _players(dataset))


def _frame(event: Any) -> Frame:
    """Anonymous again. kloppy has moved each place to the centre of its cell."""
    seen = [
        Seen(
            [data.coordinates.x + 0.05, data.coordinates.y + 0.05],
            player.team == event.team,
            player == event.player,
            spadl.role_id(player.positions.last(default=None)) == spadl.GOALKEEPER,
        )
        for player, data in event.freeze_frame.players_data.items()
        if player and data.coordinates
    ]
    return Frame(event.raw_event["id"], seen, event.freeze_frame.other_data.get("visible_area"))


def _wyscout(dataset: Any, events: list[Any], info: MatchInfo) -> Feed:
    v3 = "matchTimestamp" in events[0].raw_event
    shape: Any = EventV3 if v3 else WyscoutEvent
    listed = []
    for event in events:
        listed.append(event.raw_event)
        if (
            not v3 and getattr(event.result, "name", "") == "OFFSIDE"
        ):  # kloppy drops the flag itself
            listed.append(
                event.raw_event
                | {"id": -event.raw_event["id"], "eventId": 6, "subEventId": 0, "tags": []}
            )
    raw = shaped(listed, list[shape], ORIGIN, "Wyscout events")
    game_id, table = next(iter(wyscout.event_tables(raw).items()))
    roles = wyscout.named_in_events(raw) if v3 else {}
    players = _players(dataset)
    players += [(team, who, *roles.get(int(who), (None, 0))) for team, who, *_ in players]
    return wyscout.WyscoutFeed(replace(info, game_id=str(game_id)), table, players, [])


def _opta(dataset: Any, events: list[Any], info: MatchInfo) -> Feed:
    raws = [
        opta.Raw(
            f"start-{p.id}",
            opta.START,
            p.id,
            0,
            None,
            None,
            True,
            None,
            None,
            {},
            p.start_timestamp,
        )
        for p in dataset.metadata.periods
    ]
    for event, e in ((event, event.raw_event) for event in events):
        raws.append(
            opta.Raw(
                str(e.id),
                e.type_id,
                e.period_id,
                60 * e.time_min + e.time_sec,
                ident(e.contestant_id),
                ident(e.player_id),
                bool(e.outcome),
                e.x,
                e.y,
                e.qualifiers,
                e.timestamp,
            )
        )
        if enters := getattr(event, "replacement_player", None):
            raws.append(
                raws[-1]._replace(
                    id=f"{e.id}-on",
                    type=opta.PLAYER_ON,
                    player=str(enters.player_id),
                    qualifiers={},
                )
            )
    return opta.opta_log(info, raws, _entering(dataset) + _players(dataset))


def _impect(dataset: Any, events: list[Any], info: MatchInfo) -> Feed:
    raw = shaped([e.raw_event for e in events], list[impect.Raw], ORIGIN, "Impect events")
    return impect.impect_log(info, raw, _players(dataset) + _entering(dataset), _changes(dataset))


def _datafactory(dataset: Any, events: list[Any], info: MatchInfo) -> Feed:
    listed = [e.raw_event | {"id": str(e.event_id).rpartition("-")[2]} for e in events]
    raw = shaped(listed, list[datafactory.Raw], ORIGIN, "Datafactory events")
    seen = {ident(who) for e in raw for who in (e.plyr_id, e.recv_id, e.ctch_by, e.off_id, e.in_id)}
    players = [row for row in _players(dataset) if row[1] in seen]  # kloppy has the coaches start
    return datafactory.datafactory_log(info, raw, players)


_SPORTEC_TAGS = {
    "KICK_OFF": "KickOff",
    "THROW_IN": "ThrowIn",
    "GOAL_KICK": "GoalKick",
    "CORNER_KICK": "CornerKick",
    "FREE_KICK": "FreeKick",
    "PENALTY": "Penalty",
    "PASS": "Play",
    "SHOT": "ShotAtGoal",
    "GOAL": "SuccessfulShot",
    "SAVED": "SavedShot",
    "BLOCKED": "BlockedShot",
    "OWN_GOAL": "OwnGoal",
    "FOUL_COMMITTED": "Foul",
    "CARD": "Caution",
    "SUBSTITUTION": "Substitution",
    "RECOVERY": "BallClaiming",
}


def _sportec(dataset: Any, events: list[Any], info: MatchInfo) -> Feed:
    """kloppy keeps an event's attributes, but not the names of its elements."""
    raws = []
    for event in events:
        words = [*marks(event), event.event_type.name, getattr(event.result, "name", "")]
        tags = [_SPORTEC_TAGS[word] for word in words if word in _SPORTEC_TAGS] or [
            event.event_name
        ]
        sided = "Side" in event.raw_event and "ThrowIn" not in tags
        if sided and ("CornerKick" not in tags or event.raw_event.get("Height") == "high"):
            tags.append("Cross")
        tags = ["OwnGoal"] if "OwnGoal" in tags else tags
        raws.append(sportec.Raw(event.raw_event["EventId"], tuple(tags), event.raw_event))
    pitch = dataset.metadata.pitch_dimensions
    size = pitch.pitch_length or spadl.LENGTH_M, pitch.pitch_width or spadl.WIDTH_M
    return sportec.sportec_log(info, raws, _players(dataset), size)


def _metrica(dataset: Any, events: list[Any], info: MatchInfo) -> Feed:
    """kloppy folds each set piece into the kick that follows it."""
    listed = []
    for event in events:
        for word in marks(event) & {"THROW_IN", "CORNER_KICK", "FREE_KICK", "PENALTY", "KICK_OFF"}:
            restart = {"type": {"name": "SET PIECE"}, "subtypes": {"name": word.replace("_", " ")}}
            listed.append(event.raw_event | restart | {"index": -event.raw_event["index"]})
        listed.append(event.raw_event)
    raw = shaped(listed, list[metrica.JsonEvent], ORIGIN, "Metrica events")
    # Its metadata has every member of a squad start, and may be another match's.
    players = [(*row[:4], False, row[5]) for row in _players(dataset)]
    known = any(event.player for event in events)
    starts = {p.id: p.start_timestamp.total_seconds() for p in dataset.metadata.periods if known}
    return metrica.metrica_log(
        info, [event.raw() for event in raw], starts, players if known else ()
    )


_BY_PROVIDER: dict[str, Callable[[Any, list[Any], MatchInfo], Feed]] = {
    "statsbomb": _statsbomb,
    "wyscout": _wyscout,
    "opta": _opta,
    "statsperform": _opta,
    "impect": _impect,
    "datafactory": _datafactory,
    "sportec": _sportec,
    "metrica": _metrica,
}
