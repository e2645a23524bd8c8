"""Event data that kloppy reads, mapped to SPADL by allow-list."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.build import build_match, conform, ending_clearances, turned
from pitchmamba.data.feed import Feed, Moment
from pitchmamba.data.match import ACTIONS, Match, MatchInfo
from pitchmamba.data.providers.formats import Files
from pitchmamba.data.providers.raw_cuts import cut_events
from pitchmamba.data.providers.spadl_checks import backward_periods
from pitchmamba.data.providers.spadl_tables import falsified

_COLUMNS = ACTIONS | {"result_late": pl.Boolean, "end_late": pl.Boolean, "event": pl.Int64}
_PLAIN = {
    "TAKE_ON": "take_on",
    "CARRY": "dribble",
    "CLEARANCE": "clearance",
    "INTERCEPTION": "interception",
    "MISCONTROL": "bad_touch",
    "FOUL_COMMITTED": "foul",
}
_KEEPER = {
    "SAVE": "keeper_save",
    "REFLEX": "keeper_save",
    "CLAIM": "keeper_claim",
    "SMOTHER": "keeper_claim",
    "PUNCH": "keeper_punch",
    "PICK_UP": "keeper_pick_up",
}
_BODYPARTS = {
    "HEAD": "head",
    "HEAD_PASS": "head",
    "RIGHT_FOOT": "foot_right",
    "LEFT_FOOT": "foot_left",
    "HEAD_OTHER": "head/other",
}
_BY_HAND = {
    "CHEST",
    "OTHER",
    "KEEPER_ARM",
    "BOTH_HANDS",
    "LEFT_HAND",
    "RIGHT_HAND",
    "THROW_IN",
    *_KEEPER,
}
_LOFTED = {"CROSS", "CHIPPED_PASS", "HIGH_PASS", "LONG_BALL"}
_ROLES = {
    "Goalkeeper": 1,
    "Back": 2,
    "Defender": 2,
    "Midfield": 3,
    "Wing": 4,
    "Forward": 4,
    "Striker": 4,
    "Attacker": 4,
}
#: Providers that name a pass's recipient themselves. For the others kloppy reads the next event.
_NAME_RECIPIENTS = ("wyscout", "impect", "sportec", "statsbomb")
_OPTA = ("opta", "statsperform")


@dataclass(frozen=True, eq=False)
class KloppyFeed:
    """One match, which is its own source: files, or a data set that is already in memory."""

    game_id: str
    given: Files | Any
    kickoff: str | None = None
    until: Moment | None = None

    @property
    def files(self) -> tuple[Path, ...]:
        return self.given.paths if isinstance(self.given, Files) else ()

    def feeds(self) -> Iterator[Feed]:
        yield self

    def cut(self, moment: Moment) -> "KloppyFeed":
        return replace(self, until=moment)

    def convert(self) -> Match | None:
        meta, events, actions = self._read({})
        provider, repairs = meta.provider.value, {}
        # Which end a team attacks is known from kick-off, but some files do not say and kloppy
        # guesses. The shots show where it guessed wrong.
        backwards = pl.col("period_id").is_in(backward_periods(actions))
        if self.until:
            if isinstance(self.given, Files):
                ids, known = (
                    [str(e.event_id) for e in events],
                    actions["event"][self.until.action_id] + 1,
                )
                _, events, actions = self._read(cut_events(self.given, ids[:known], ids[known:]))
            actions = actions[: self.until.action_id + 1]
            events = events[: actions["event"][-1] + 1]
        repairs["action in a period that faced the wrong way turned"] = actions.filter(
            backwards
        ).height
        repairs["event that is no SPADL action, or has no place, dropped"] = (
            len(events) - actions.height
        )
        actions = _with_own_goals(actions.with_columns(turned(backwards, *spadl.PLACES)), provider)
        if self.until and not self.until.ended:
            actions = pl.concat([actions[:-1], falsified(actions[-1:])])
        home, away = sorted(meta.teams, key=lambda team: team.ground.value != "home")
        info = MatchInfo(
            provider,
            self.game_id,
            str(home.team_id),
            str(away.team_id),
            str(self.files[0]) if self.files else "the kloppy data set",
            {str(team.team_id): team.name for team in meta.teams if team.name},
            self.kickoff or (meta.date and meta.date.replace(tzinfo=None).isoformat()),
            repairs=repairs,
        )
        # Some Metrica files name other players in their metadata than in their events.
        listed = meta.teams if any(event.player for event in events) else []
        return build_match(info, ending_clearances(actions), *_team_sheets(listed, events))

    def _read(self, instead: dict[str, Any]) -> tuple[Any, list[Any], pl.DataFrame]:
        """The metadata, the events in order of time, and the actions with their event's number."""
        dataset = self.given.load(instead) if isinstance(self.given, Files) else self.given
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the pitch size that kloppy assumes
            dataset = dataset.filter(lambda event: event.period and event.team).transform(
                to_coordinate_system="kloppy", to_orientation="ACTION_EXECUTING_TEAM"
            )
        events = sorted(dataset.events, key=lambda event: (event.period.id, _seconds(event)))
        rows = (_to_row(event, dataset.metadata.provider.value) for event in events)
        table = pl.DataFrame(
            [row | {"event": i} for i, row in enumerate(rows) if row], infer_schema_length=None
        )
        return dataset.metadata, events, conform(table, _COLUMNS)


def _with_own_goals(actions: pl.DataFrame, provider: str) -> pl.DataFrame:
    """Datafactory's own goals read as goals from a team's own box, and others' lie at the wrong end."""
    result, x = pl.col("result_id"), pl.col("start_x")
    if provider == "datafactory":
        own = pl.col("type_id").is_in(spadl.SHOTS) & (result == spadl.SUCCESS) & (x < 17)
        actions = actions.with_columns(
            type_id=pl.when(own).then(spadl.TYPES.index("bad_touch")).otherwise("type_id"),
            result_id=pl.when(own).then(spadl.OWNGOAL).otherwise(result),
        )
    return actions.with_columns(
        turned((result == spadl.OWNGOAL) & (x > spadl.LENGTH_M / 2), *spadl.PLACES)
    )


def _seconds(event: Any) -> float:
    """Opta has two clocks. The finer one is the time of entry, which is far off for late entries."""
    seconds, raw = event.timestamp.total_seconds(), event.raw_event
    if hasattr(raw, "time_min") and event.period.id < 5:
        shown = 60 * raw.time_min + raw.time_sec - spadl.PERIOD_START_S[event.period.id - 1]
        seconds = seconds if abs(seconds - shown) < 60 else shown
    return max(0.0, seconds)


def _names(event: Any) -> set[str]:
    return {getattr(qualifier.value, "name", "") for qualifier in event.qualifiers or ()}


def _type(kind: str, marks: set[str], result: str) -> str | None:
    if kind == "PASS":
        for mark, stem in (("CORNER_KICK", "corner"), ("FREE_KICK", "freekick")):
            if mark in marks:
                return f"{stem}_{'crossed' if marks & _LOFTED else 'short'}"
        named = {"GOAL_KICK": "goalkick", "THROW_IN": "throw_in", "CROSS": "cross"}
        return next((name for mark, name in named.items() if mark in marks), "pass")
    if kind == "SHOT":
        named = {"OWN_GOAL": "bad_touch", "PENALTY": "shot_penalty", "FREE_KICK": "shot_freekick"}
        return next((name for mark, name in named.items() if mark in {*marks, result}), "shot")
    if kind == "DUEL":
        return "tackle" if marks & {"TACKLE", "SLIDING_TACKLE"} else None
    if kind == "GOALKEEPER":
        return next((name for mark, name in _KEEPER.items() if mark in marks), None)
    return _PLAIN.get(kind)


def _result(kind: str, marks: set[str], result: str) -> str:
    if kind == "FOUL_COMMITTED":
        return (
            "red_card"
            if marks & {"RED", "SECOND_YELLOW"}
            else "yellow_card"
            if "FIRST_YELLOW" in marks
            else "fail"
        )
    if result in ("OFFSIDE", "OWN_GOAL"):
        return result.replace("_", "").lower()
    succeeds = result in ("COMPLETE", "GOAL", "SUCCESS", "WON") or kind in (
        "CARRY",
        "CLEARANCE",
        "GOALKEEPER",
    )
    return "success" if succeeds else "fail"


def _metres(point: Any, prefix: str) -> dict[str, float]:
    if point is None or point.x is None or point.y is None:
        return {}
    x, y = min(max(point.x, 0), 1), min(max(point.y, 0), 1)
    return {f"{prefix}_x": x * spadl.LENGTH_M, f"{prefix}_y": (1 - y) * spadl.WIDTH_M}


def _to_row(event: Any, provider: str) -> dict[str, Any] | None:
    kind, marks, result = event.event_type.name, _names(event), getattr(event.result, "name", "")
    name, start = _type(kind, marks, result), _metres(event.coordinates, "start")
    if not name or not start or event.period.id > 5:
        return None
    field = {
        "PASS": "receiver_coordinates",
        "CARRY": "end_coordinates",
        "SHOT": "result_coordinates",
    }
    bodypart = next(
        (part for mark, part in _BODYPARTS.items() if mark in marks),
        "other" if marks & _BY_HAND else "foot",
    )
    recipient = event.receiver_player if kind == "PASS" and provider in _NAME_RECIPIENTS else None
    row = {
        "original_event_id": str(event.event_id),
        "period_id": event.period.id,
        "time_seconds": _seconds(event),
        "team_id": str(event.team.team_id),
        "player_id": event.player and str(event.player.player_id),
        "type_id": spadl.TYPES.index(name),
        "result_id": spadl.RESULTS.index(_result(kind, marks, result)),
        "bodypart_id": spadl.BODYPARTS.index(bodypart),
        "recipient_id": recipient and str(recipient.player_id),
        # What kloppy's readers take from later events is hidden for the whole kind of action.
        # Hiding it only where they did so would say as much.
        "result_late": kind == "INTERCEPTION" or (kind == "PASS" and provider == "datafactory"),
        "end_late": kind == "PASS" and provider == "sportec",
        **start,
        **_metres(getattr(event, field.get(kind, "coordinates")), "end"),
    }
    if provider == "metrica" and event.player is None:
        row["player_id"] = (event.raw_event.get("from") or {}).get("id")
    if kind == "PASS" and provider in _OPTA:  # a deflected pass is rewritten from the next events
        raw = event.raw_event
        row["known_result_id"] = (
            spadl.SUCCESS if raw.outcome and result != "OFFSIDE" else spadl.FAIL
        )
        row["known_end_x"] = (
            min(max(float(raw.qualifiers.get(140) or raw.x), 0), 100) / 100 * spadl.LENGTH_M
        )
        row["known_end_y"] = (
            min(max(float(raw.qualifiers.get(141) or raw.y), 0), 100) / 100 * spadl.WIDTH_M
        )
    return row


def role_of(player: Any) -> int:
    """The last word that names a role wins, so a wing back is a defender."""
    position = str(player.starting_position or "")
    return max(
        ((position.rfind(word), role) for word, role in _ROLES.items() if word in position),
        default=(0, 0),
    )[1]


def _team_sheets(teams: list[Any], events: list[Any]) -> tuple[pl.DataFrame, pl.DataFrame]:
    players = [
        (
            str(team.team_id),
            str(p.player_id),
            p.name or p.full_name,
            role_of(p),
            bool(p.starting),
            p.jersey_no and int(p.jersey_no),
        )
        for team in teams
        for p in team.players
    ]
    changes = []
    for event in (e for e in events if e.player):
        enters = getattr(event, "replacement_player", None)
        card = getattr(getattr(event, "card_type", None), "name", "")
        if event.event_type.name == "SUBSTITUTION" or {card, *_names(event)} & {
            "RED",
            "SECOND_YELLOW",
        }:
            changes.append(
                (
                    event.period.id,
                    _seconds(event),
                    str(event.player.player_id),
                    enters and str(enters.player_id),
                )
            )
    return (
        pl.DataFrame(
            players,
            ["team_id", "player_id", "name", "role_id", "starter", "shirt"],
            orient="row",
            infer_schema_length=None,
        ),
        pl.DataFrame(
            changes, ["period_id", "time_seconds", "player_out", "player_in"], orient="row"
        ),
    )
