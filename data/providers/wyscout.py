"""Wyscout's public layout: events_X.json, matches_X.json, players.json and teams.json."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.build import build_match
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Feed, Moment, Source
from pitchmamba.data.files import expecting, read_json
from pitchmamba.data.match import Match, MatchInfo
from pitchmamba.data.providers.wyscout_actions import PERIODS, Event, clock, falsified, to_actions

_ROLES = {"GK": 1, "DF": 2, "MD": 3, "FW": 4}
_DISMISSAL_TAGS = {1701, 1703}


def find(path: Path) -> list[Source]:
    """The competitions in a folder, or the one that a file belongs to."""
    files = sorted([*path.glob("*.json"), *path.glob("events/*.json")]) if path.is_dir() else [path]
    sources: dict[str, Source] = {}
    for file in files:
        if not (name := re.fullmatch(r"(?:events|matches)_(.+)\.json", file.name)):
            continue
        # Unzipping the published archives puts their files in ``events`` and ``matches``.
        unzipped = file.parent.name in ("events", "matches")
        root = file.parent.parent if unzipped else file.parent
        events, matches = (
            root / (kind if unzipped else "") / f"{kind}_{name[1]}.json"
            for kind in ("events", "matches")
        )
        if matches.exists() or (root / "players.json").exists():
            sources[name[1]] = Competition(
                events, matches, root / "players.json", root / "teams.json"
            )
    return list(sources.values())


@dataclass(frozen=True)
class Competition:
    events: Path
    matches: Path
    players: Path
    teams: Path

    @property
    def files(self) -> tuple[Path, ...]:
        return self.events, self.matches, self.players, self.teams

    def feeds(self) -> Iterator[Feed]:
        with expecting("Wyscout players", self.players):
            people = {
                p["wyId"]: (_unescape(p["shortName"]), _ROLES.get(p["role"]["code2"], 0))
                for p in read_json(self.players)
            }
        with expecting("Wyscout teams", self.teams):
            teams = {str(t["wyId"]): _unescape(t["name"]) for t in read_json(self.teams)}
        with expecting("Wyscout matches", self.matches):
            sheets = {m["wyId"]: m for m in read_json(self.matches)}
        events = self._events_by_match()
        if unlisted := events.keys() - sheets.keys():
            raise PitchMambaError(
                f"{self.events}: match {min(unlisted)} has events, but is not in {self.matches}."
            )
        for game_id, sheet in sheets.items():
            with expecting(f"a Wyscout team sheet for match {game_id}", self.matches):
                feed = self._feed(sheet, events.pop(game_id, b"[]"), people, teams)
            yield feed

    def _events_by_match(self) -> dict[int, bytes]:
        """Each match's events as JSON, which is a tenth of their size as objects."""
        grouped = defaultdict(list)
        with expecting("a list of Wyscout events", self.events):
            for event in read_json(self.events):
                grouped[event["matchId"]].append(event)
        if not grouped:
            raise PitchMambaError(f"{self.events}: the file holds no events.")
        return {game_id: orjson.dumps(rows) for game_id, rows in grouped.items()}

    def _feed(
        self,
        sheet: dict[str, Any],
        events: bytes,
        people: dict[int, tuple[str, int]],
        teams: dict[str, str],
    ) -> "WyscoutFeed":
        """Read the sheet by allow-list: starters, bench and timed changes, but no score."""
        sides, players = {}, []
        changes: list[tuple[int, str | None, str | None]] = []
        for team in sheet["teamsData"].values():
            team_id = sides[team["side"]] = str(team["teamId"])
            formation = team.get("formation") or {}
            for group in ("lineup", "bench"):
                for player in _listed(formation.get(group)):
                    name, role = people.get(player["playerId"], (None, 0))
                    player_id = _player_id(player["playerId"])
                    players.append((team_id, player_id, name, role, group == "lineup"))
                    if (minute := str(player.get("redCards"))).isdecimal() and int(minute):
                        changes.append((int(minute), player_id, None))
            changes += [
                (int(s["minute"]), _player_id(s["playerOut"]), _player_id(s["playerIn"]))
                for s in _listed(formation.get("substitutions"))
            ]
        unknown = sum(name is None for _, _, name, _, _ in players)
        info = MatchInfo(
            provider="simulated" if sheet.get("simulated") else "wyscout",
            game_id=str(sheet["wyId"]),
            home_team_id=sides["home"],
            away_team_id=sides["away"],
            origin=str(self.events),
            team_names={t: teams[t] for t in sides.values() if t in teams},
            kickoff=datetime.fromisoformat(sheet["dateutc"]).isoformat(),
            competition=self.events.stem.removeprefix("events_"),
            simulated=bool(sheet.get("simulated")),
            repairs={"player missing from players.json given no role": unknown},
        )
        return WyscoutFeed(info, events, players, changes)


@dataclass(frozen=True)
class SingleMatch:
    """One match from the v2 API, whose events name their types under other keys."""

    path: Path

    @property
    def files(self) -> tuple[Path, ...]:
        return (self.path,)

    def feeds(self) -> Iterator[Feed]:
        document = read_json(self.path)
        with expecting("a Wyscout v2 match", self.path):
            events = [
                {"eventId": e["eventName"], "subEventId": e["subEventName"], **e}
                | {"positions": [{axis: float(p[axis]) for axis in "xy"} for p in e["positions"]]}
                for e in document["events"]
            ]
            teams = {
                str(key): team.get("team", team)["name"] for key, team in document["teams"].items()
            }
            players = [
                (
                    str(team),
                    str(p["wyId"]),
                    _unescape(p["shortName"]),
                    _ROLES.get(p["role"]["code2"], 0),
                    False,
                )
                for team, squad in document.get("players", {}).items()
                for p in (entry["player"] for entry in squad if entry)
            ]
            home, away = teams
            info = MatchInfo(
                "wyscout", str(events[0]["matchId"]), home, away, str(self.path), teams
            )
        yield WyscoutFeed(info, orjson.dumps(events), list(players), [])


@dataclass(frozen=True)
class WyscoutFeed:
    info: MatchInfo
    events: bytes
    #: Rows of ``match.PLAYERS``.
    players: list[tuple[str, str | None, str | None, int, bool]]
    #: The team sheet's minute, the player who leaves, and the one who comes on.
    changes: list[tuple[int, str | None, str | None]]

    @property
    def game_id(self) -> str:
        return self.info.game_id

    def raw_events(self) -> list[Event]:
        """The provider's events in order of time."""
        return sorted(orjson.loads(self.events), key=clock)

    def convert(self) -> Match | None:
        with expecting(f"Wyscout events for match {self.game_id}", self.info.origin):
            events = self.raw_events()
            if not events:
                return None
            actions, repairs = to_actions(events)
            sheets = self.team_sheets(events)
        return build_match(
            replace(self.info, repairs=self.info.repairs | repairs), actions, *sheets
        )

    def team_sheets(self, events: list[Event]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The players, and the changes with the dismissals among these events."""
        dismissals = [
            (None, _player_id(e["playerId"]), None, *clock(e))
            for e in events
            if any(tag["id"] in _DISMISSAL_TAGS for tag in e["tags"])
        ]
        changes = [(*change, None, None) for change in self.changes] + dismissals
        return (
            pl.DataFrame(
                self.players, ["team_id", "player_id", "name", "role_id", "starter"], orient="row"
            ),
            pl.DataFrame(
                changes,
                ["minute", "player_out", "player_in", "period_id", "time_seconds"],
                orient="row",
            ),
        )

    def cut(self, moment: Moment) -> "WyscoutFeed":
        events = self.raw_events()
        last = next(i for i, e in enumerate(events) if str(e["id"]) == moment.original_event_id)
        events = [*events[:last], events[last] if moment.ended else falsified(events[last])]
        period = PERIODS[events[-1]["matchPeriod"]]
        now = (spadl.PERIOD_START_S[period - 1] + moment.time_seconds) / 60
        now = min(now, 44.99) if period == 1 else max(now, 46)
        acted = {str(event["playerId"]) for event in events}
        changes = [change for change in self.changes if change[0] <= now or change[2] in acted]
        return replace(self, events=orjson.dumps(events), changes=changes)


def _listed(value: Any) -> list[dict[str, Any]]:
    """Some sheets hold the text "null" in place of an empty list."""
    return [] if value in (None, "null") else value


def _player_id(value: int) -> str | None:
    return str(value) if value else None


def _unescape(name: str) -> str:
    """Decode the literal ``\\u00e9`` escapes in the published names, and keep real UTF-8."""
    return re.sub(r"\\u([0-9a-fA-F]{4})", lambda code: chr(int(code[1], 16)), name)
