"""StatsBomb's events, line-ups and 360 frames, as in its open data."""

import logging
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.build import build_match, turned, with_positions
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Feed, Moment, Source
from pitchmamba.data.files import expecting, read_json
from pitchmamba.data.match import Match, MatchInfo
from pitchmamba.data.providers.statsbomb_frames import frame_tables

Event = dict[str, Any]
#: What the converter may read of an event. Whatever else it holds may be hindsight.
_DETAILS = (
    "pass",
    "shot",
    "carry",
    "dribble",
    "duel",
    "interception",
    "goalkeeper",
    "clearance",
    "foul_committed",
)
_ROLES = {"Goalkeeper": 1, "Back": 2, "Midfield": 3, "Wing": 4, "Forward": 4, "Striker": 4}


def find(path: Path) -> list[Source]:
    """The matches of a folder, of a file in ``matches``, or the one of a file in ``events``."""
    roots = [path, path / "data"] if path.is_dir() else list(path.resolve().parents)[1:3]
    root = next((r for r in roots if next((r / "events").glob("[0-9]*.json"), None)), None)
    if root is None or (
        path.is_file()
        and (
            path.suffix != ".json"
            or not {"events", "matches"} & set(path.resolve().relative_to(root).parts)
        )
    ):
        return []
    one_match = path.is_file() and path.resolve().parent == root / "events"
    listings = (
        [path] if path.is_file() and not one_match else sorted(root.glob("matches/**/*.json"))
    )
    sheets: dict[str, Any] = {}
    for listing in listings:
        with expecting("StatsBomb matches", listing):
            sheets |= {str(match["match_id"]): _sheet(match) for match in read_json(listing)}
    unlisted = (
        [file.stem for file in sorted(root.glob("events/[0-9]*.json"))] if path.is_dir() else []
    )
    return [
        StatsBombFeed(
            game_id,
            _existing(root / "events" / f"{game_id}.json"),
            _existing(root / "lineups" / f"{game_id}.json"),
            _existing(root / "three-sixty" / f"{game_id}.json"),
            **sheets.get(game_id, {}),
        )
        for game_id in ([path.stem] if one_match else dict.fromkeys([*sheets, *unlisted]))
    ]


def _existing(path: Path) -> Path | None:
    return path if path.exists() else None


def _sheet(match: dict[str, Any]) -> dict[str, Any]:
    """By allow-list, since the listing also holds the final score."""
    version = match.get("metadata", {}).get("xy_fidelity_version")
    return {
        "home_team_id": str(match["home_team"]["home_team_id"]),
        "kickoff": datetime.fromisoformat(
            f"{match['match_date']}T{match.get('kick_off') or '00:00'}"
        ).isoformat(),
        "competition": match.get("competition", {}).get("competition_name"),
        "fine_grid": None if version is None else int(version) > 1,
        "simulated": bool(match.get("simulated")),
    }


@dataclass(frozen=True)
class StatsBombFeed:
    """One match, which is its own source. Its files are read by the process that converts it."""

    game_id: str
    events: Path | None
    lineups: Path | None = None
    frames: Path | None = None
    home_team_id: str | None = None
    kickoff: str | None = None
    competition: str | None = None
    #: Whether every event, and not only shots, is placed to a tenth of a yard.
    fine_grid: bool | None = None
    simulated: bool = False
    until: Moment | None = None

    @property
    def files(self) -> tuple[Path, ...]:
        frames = self.frames if self.frames and self.frames.stat().st_size else None
        return tuple(file for file in (self.events, self.lineups, frames) if file)

    def feeds(self) -> Iterator[Feed]:
        yield self

    def cut(self, moment: Moment) -> "StatsBombFeed":
        return replace(self, until=moment)

    def convert(self) -> Match | None:
        if self.events is None:
            return None
        with expecting("StatsBomb events", self.events):
            events = sorted({e["id"]: e for e in read_json(self.events)}.values(), key=_clock)
            teams = {
                str(e["team"]["id"]): e["team"]["name"]
                for e in sorted(events, key=lambda e: e["index"])
            }
            # The grid is a property of the format, so the first events settle it.
            first = [e["location"] for e in events if "location" in e and "shot" not in e][:30]
            fine = (
                any(v % 1 for place in first for v in place)
                if self.fine_grid is None
                else self.fine_grid
            )
            if self.until:
                events = _as_it_stood(events, self.until)
            if not any("location" in event for event in events):
                return None
            home = self.home_team_id or next(iter(teams))
            actions = _to_actions(events, home, fine)
            players, changes = _team_sheets(events)
        repairs = {
            "event that is no SPADL action, or has no place, dropped": len(events)
            - actions["original_event_id"].n_unique()
        }
        info = MatchInfo(
            "simulated" if self.simulated else "statsbomb",
            self.game_id,
            home,
            next((team for team in teams if team != home), "unknown"),
            str(self.events),
            teams,
            self.kickoff,
            self.competition,
            self.simulated,
            repairs,
        )
        match = build_match(info, actions, self._with_nicknames(players), changes)
        return self._with_frames(match, self.frames) if match and self.frames else match

    def _with_nicknames(self, players: pl.DataFrame) -> pl.DataFrame:
        if self.lineups is None or players.is_empty():
            return players
        with expecting("StatsBomb line-ups", self.lineups):
            squad = [player for team in read_json(self.lineups) for player in team["lineup"]]
            names = {
                str(p["player_id"]): p.get("player_nickname") or p["player_name"] for p in squad
            }
            shirts = {str(p["player_id"]): p.get("jersey_number") for p in squad}
        return players.with_columns(
            name=pl.col("player_id").replace_strict(names, default=pl.col("name")),
            shirt=pl.col("player_id").replace_strict(shirts, default=None, return_dtype=pl.Int16),
        )

    def _with_frames(self, match: Match, path: Path) -> Match:
        try:
            with expecting("StatsBomb 360 frames", path):
                return with_positions(match, *frame_tables(match.actions, read_json(path)))
        except PitchMambaError as error:
            logging.getLogger(__name__).warning("%s The match is used without frames.", error)
            return with_positions(
                match, pl.DataFrame(), repairs={f"broken 360 file {path.name} ignored": 1}
            )


def _clock(event: Event) -> tuple[int, str, int]:
    return event["period"], event["timestamp"], event["index"]


def _seconds(event: Event) -> float:
    hours, minutes, seconds = map(float, event["timestamp"].split(":"))
    return 3600 * hours + 60 * minutes + seconds


def _as_it_stood(events: list[Event], moment: Moment) -> list[Event]:
    last = next(i for i, event in enumerate(events) if event["id"] == moment.original_event_id)
    event = events[last]
    if not moment.ended:
        own = event.get("pass", {})
        detail = {
            "end_location": [(v + 31) % 79 for v in event["location"]],
            "cross": not own.get("cross"),
        }
        detail |= {} if "outcome" in own else {"outcome": {"name": "Incomplete"}}
        # An interception makes an action of its own, which has already happened.
        detail |= {"type": own["type"]} if own.get("type", {}).get("name") == "Interception" else {}
        kept = {
            key: event[key]
            for key in ("id", "index", "period", "timestamp", "team", "player", "location")
            if key in event
        }
        event = kept | {"type": {"name": "Pass"}, "pass": detail}
    return [*events[:last], event]


def _to_actions(events: list[Event], home: str, fine: bool) -> pl.DataFrame:
    import pandas as pd
    from socceraction.spadl.statsbomb import convert_to_actions

    placed = {event["id"]: event for event in events if event.get("location")}
    table = pd.DataFrame(
        {
            "game_id": 0,
            "event_id": event["id"],
            "period_id": event["period"],
            "timestamp": event["timestamp"],
            "team_id": int(event["team"]["id"]),
            "player_id": event.get("player", {}).get("id", 0),
            "type_name": event["type"]["name"],
            # On the old grid only shots have decimals, which would give their type away.
            "location": [v if fine else round(v) for v in event["location"][:2]],
            "extra": {key: event[key] for key in _DETAILS if key in event},
        }
        for event in placed.values()
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # socceraction's use of pandas
        rows = convert_to_actions(table, int(home), 1 + fine, 1 + fine)
    rows = rows[rows["original_event_id"].notna()]
    ids, order = (
        rows["original_event_id"].tolist(),
        {event_id: i for i, event_id in enumerate(placed)},
    )
    recipients = [placed[i].get("pass", {}).get("recipient", {}).get("id") for i in ids]
    actions = pl.from_pandas(rows.drop(columns="original_event_id")).with_columns(
        pl.col("team_id").cast(pl.Int64).cast(pl.String),
        pl.col("player_id").cast(pl.Int64).replace(0, None),
        original_event_id=pl.Series(ids, dtype=pl.String),
        recipient_id=pl.Series(recipients, dtype=pl.Int64),
    )
    # socceraction moves an interception ahead of other events with the same time.
    in_order = actions.sort(pl.Series([order[i] for i in ids], dtype=pl.Int64), maintain_order=True)
    return in_order.with_columns(turned(pl.col("team_id") != home, *spadl.PLACES))


def _team_sheets(events: list[Event]) -> tuple[pl.DataFrame, pl.DataFrame]:
    """From the events alone, since the line-up file's positions and cards are hindsight."""
    players, changes = [], []

    def enrol(
        event: Event, player: dict[str, Any], position: dict[str, Any], starter: bool
    ) -> None:
        role = _ROLES.get(position.get("name", "").rpartition(" ")[2], 0)
        players.append((str(event["team"]["id"]), str(player["id"]), player["name"], role, starter))

    for event in events:
        kind, enters = event["type"]["name"], None
        card = (event.get("foul_committed") or event.get("bad_behaviour") or {}).get("card", {})
        if kind == "Starting XI":
            for starter in event["tactics"]["lineup"]:
                enrol(event, starter["player"], starter["position"], True)
        elif kind == "Substitution":
            enrol(event, event["substitution"]["replacement"], event.get("position", {}), False)
            enters = players[-1][1]
        if enters or card.get("name") in ("Red Card", "Second Yellow"):
            changes.append((event["period"], _seconds(event), str(event["player"]["id"]), enters))
    return (
        pl.DataFrame(players, ["team_id", "player_id", "name", "role_id", "starter"], orient="row"),
        pl.DataFrame(
            changes, ["period_id", "time_seconds", "player_out", "player_in"], orient="row"
        ),
    )
