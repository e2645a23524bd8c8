"""The simulated league written in real providers' layouts, marked as simulated."""

import os
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.files import atomically
from pitchmamba.data.simulator.engine import FRAME_S, PITCH, TEAM, Action
from pitchmamba.data.simulator.league import Game, League

MAX_MATCHES, MAX_MINUTES = 10_000, 60
_WYSCOUT_TYPES = {
    "pass": (8, 85),
    "cross": (8, 80),
    "dribble": (7, 70),
    "shot": (10, 100),
    "clearance": (7, 71),
    "interception": (7, 72),
    "keeper_save": (9, 90),
    "throw_in": (3, 36),
    "goalkick": (3, 34),
    "freekick_short": (3, 31),
}
_STATSBOMB_TYPES = {
    "dribble": "Carry",
    "shot": "Shot",
    "clearance": "Clearance",
    "interception": "Interception",
    "keeper_save": "Goal Keeper",
}
_STATSBOMB_PASSES = {"throw_in": "Throw-in", "goalkick": "Goal Kick", "freekick_short": "Free Kick"}
_POSITIONS = ("", "Goalkeeper", "Center Back", "Center Midfield", "Center Forward")
_VIEW_YARDS = 35


def simulate(
    out: str | os.PathLike[str],
    matches: int = 20,
    minutes: float = 45,
    seed: int = 0,
    format: str = "wyscout",
) -> Path:
    """Write a league with halves of this many minutes, and its true chances as ``truth.parquet``."""
    folder = Path(out).expanduser()
    if not (
        1 <= matches <= MAX_MATCHES
        and 1 <= minutes <= MAX_MINUTES
        and seed >= 0
        and format in _WRITERS
    ):
        raise PitchMambaError(
            f"simulate: expected 1 to {MAX_MATCHES} matches, 1 to {MAX_MINUTES} minutes, a seed "
            f"of 0 or more, and one of {', '.join(_WRITERS)}."
        )
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise PitchMambaError(f"{folder}: already exists. Choose another folder.")
    games = list(League(matches, minutes, seed).games())
    with atomically(folder.resolve()) as scratch:
        scratch.mkdir()
        _WRITERS[format](scratch, games)
        pl.concat(game.truth() for game in games).write_parquet(scratch / "truth.parquet")
    return folder


def _dump(path: Path, value: Any) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY))


def _wyscout(folder: Path, games: list[Game]) -> None:
    players = pl.concat(game.players() for game in games).unique(maintain_order=True)
    codes = ("", "GK", "DF", "MD", "FW")
    _dump(
        folder / "players.json",
        [
            {
                "wyId": int(p["player_id"]),
                "shortName": p["name"],
                "role": {"code2": codes[p["role_id"]]},
            }
            for p in players.to_dicts()
        ],
    )
    teams = {team: name for game in games for team, name in game.info.team_names.items()}
    _dump(
        folder / "teams.json", [{"wyId": int(team), "name": name} for team, name in teams.items()]
    )
    _dump(folder / "matches_Simulated.json", [_wyscout_sheet(game) for game in games])
    _dump(
        folder / "events_Simulated.json",
        [
            e
            for game in games
            for i, a in enumerate(game.actions)
            for e in _wyscout_events(game, i, a)
        ],
    )


def _wyscout_sheet(game: Game) -> dict[str, Any]:
    teams = {}
    for side, (team, minute, leaves, enters) in zip(
        ("home", "away"), game.changes().rows(), strict=True
    ):
        squad = [
            {"playerId": int(player), "redCards": "0"}
            for player in game.players().filter(team_id=team)["player_id"]
        ]
        change = {"minute": minute, "playerOut": int(leaves), "playerIn": int(enters)}
        formation = {"lineup": squad[:TEAM], "bench": squad[TEAM:], "substitutions": [change]}
        teams[team] = {"teamId": int(team), "side": side, "formation": formation}
    return {
        "wyId": int(game.game_id),
        "dateutc": str(datetime.fromisoformat(str(game.info.kickoff))),
        "teamsData": teams,
        "simulated": True,
    }


def _wyscout_events(game: Game, number: int, action: Action) -> list[dict[str, Any]]:
    points = [action.facing(action.start), action.facing(action.end)]
    if action.type == "keeper_save":  # its first point is no point, and its second is mirrored
        points = [PITCH * (0, 1), PITCH - points[0]]
    tags = [1801 if action.result == "success" else 1802]
    tags += {
        "shot": [1203, 101] if action.result == "success" else [1203],
        "interception": [1401],
    }.get(action.type, [])
    event = {
        "id": game.event_id(number),
        "matchId": int(game.game_id),
        "matchPeriod": f"{action.period}H",
        "eventSec": action.seconds,
        "teamId": game.teams[action.team],
        "playerId": game.player_ids(action)[action.actor],
        **dict(zip(("eventId", "subEventId"), _WYSCOUT_TYPES[action.type], strict=True)),
        "positions": [
            {"x": round(100 * x / PITCH[0]), "y": round(100 - 100 * y / PITCH[1])}
            for x, y in points
        ],
        "tags": [{"id": tag} for tag in tags],
    }
    flag = {
        "id": game.event_id(50_000 + number),
        "eventId": 6,
        "subEventId": "",
        "eventSec": action.seconds + 0.5,
        "tags": [],
    }
    return [event, event | flag] if action.result == "offside" else [event]


def _yards(places: Any) -> Any:
    return (np.abs(places / PITCH - (0, 1)) * (120, 80) + 0.05).round(2).tolist()


def _statsbomb(folder: Path, games: list[Game]) -> None:
    listing = []
    for game in games:
        events, frames = _statsbomb_sheets(game), []
        for number, action in enumerate(game.actions):
            events.append(_statsbomb_event(game, number, action))
            places, left = (
                _yards(action.facing(action.places)),
                events[-1]["location"][0] - _VIEW_YARDS,
            )
            right = left + 2 * _VIEW_YARDS
            seen = [
                {
                    "teammate": i // TEAM == action.team,
                    "actor": i == action.actor,
                    "keeper": i % TEAM == 0,
                    "location": place,
                }
                for i, place in enumerate(places)
                if left <= place[0] <= right
            ]
            frames.append(
                {
                    "event_uuid": events[-1]["id"],
                    "visible_area": [left, 0, right, 0, right, 80, left, 80, left, 0],
                    "freeze_frame": seen,
                }
            )
        events.sort(key=lambda event: (event["period"], event["timestamp"]))
        _dump(
            folder / "events" / f"{game.game_id}.json",
            [e | {"index": i} for i, e in enumerate(events, 1)],
        )
        _dump(folder / "three-sixty" / f"{game.game_id}.json", frames)
        day, hour = str(game.info.kickoff).split("T")
        listing.append(
            {
                "match_id": int(game.game_id),
                "match_date": day,
                "kick_off": hour,
                "home_team": {"home_team_id": game.teams[0]},
                "metadata": {"xy_fidelity_version": "2"},
                "simulated": True,
            }
        )
    _dump(folder / "matches" / "0" / "0.json", listing)


def _statsbomb_base(
    game: Game, event_id: str, kind: str, team: str, period: int, seconds: float
) -> dict[str, Any]:
    clock = f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}"
    return {
        "id": event_id,
        "type": {"name": kind},
        "team": {"id": int(team), "name": game.info.team_names[team]},
        "period": period,
        "timestamp": clock,
    }


def _statsbomb_sheets(game: Game) -> list[dict[str, Any]]:
    events = []
    for team, minute, leaves, _ in game.changes().rows():
        squad = [
            {
                "player": {"id": int(p["player_id"]), "name": p["name"]},
                "position": {"name": _POSITIONS[p["role_id"]]},
            }
            for p in game.players().filter(team_id=team).to_dicts()
        ]
        events.append(
            _statsbomb_base(game, f"xi-{team}", "Starting XI", team, 1, 0)
            | {"tactics": {"lineup": squad[:TEAM]}}
        )
        change = {
            "player": {"id": int(leaves)},
            "position": squad[-1]["position"],
            "substitution": {"replacement": squad[-1]["player"]},
        }
        events.append(
            _statsbomb_base(game, f"sub-{team}", "Substitution", team, 2, 60 * (minute - 45) - 0.01)
            | change
        )
    return events


def _statsbomb_event(game: Game, number: int, action: Action) -> dict[str, Any]:
    kind, ids = _STATSBOMB_TYPES.get(action.type, "Pass"), game.player_ids(action)
    detail: dict[str, Any] = {"end_location": _yards(action.facing(action.end))}
    if kind == "Pass":
        detail |= {
            "cross": action.type == "cross",
            "type": {"name": _STATSBOMB_PASSES.get(action.type)},
        }
        failure = {"outcome": {"name": "Incomplete" if action.result == "fail" else "Pass Offside"}}
        detail |= (
            failure if action.receiver is None else {"recipient": {"id": ids[action.receiver]}}
        )
    elif kind in ("Shot", "Goal Keeper"):
        detail |= {
            "type": {"name": "Shot Saved"},
            "outcome": {"name": "Goal" if action.result == "success" else "Saved"},
        }
    base = _statsbomb_base(
        game,
        f"event-{game.event_id(number)}",
        kind,
        str(game.teams[action.team]),
        action.period,
        action.seconds,
    )
    return base | {
        "player": {"id": ids[action.actor]},
        "location": _yards(action.facing(action.start)),
        kind.lower().replace(" ", ""): detail,
    }


def _spadl_table(game: Game) -> pl.DataFrame:
    """In socceraction's direction of play."""
    facts = {
        "game_id": int(game.game_id),
        "home_team_id": game.teams[0],
        "game_date": game.info.kickoff,
        "provider": "simulated",
    }
    table = game.table().with_columns(
        spadl.turned(pl.col("team_id") != game.teams[0], *spadl.PLACES)
    )
    return table.with_row_index("action_id").with_columns(
        **{name: pl.lit(value) for name, value in facts.items()}
    )


def _spadl(folder: Path, games: list[Game]) -> None:
    pl.concat(map(_spadl_table, games)).write_csv(folder / "actions.csv")


def _tracking(folder: Path, games: list[Game]) -> None:
    """SPADL events with Second Spectrum's 25 Hz files, paired by a manifest."""
    manifest = ["matches:"]
    for game in games:
        events, meta, frames = (
            f"{game.game_id}_{name}" for name in ("actions.csv", "meta.xml", "tracking.jsonl")
        )
        _spadl_table(game).write_csv(folder / events)
        count = round(60 * game.league.minutes / FRAME_S)
        periods = "".join(
            f'<period iId="{p}" iStartFrame="{(p - 1) * count}" iEndFrame="{p * count - 1}"/>'
            for p in (1, 2)
        )
        (folder / meta).write_text(
            f'<MetaData><match fPitchXSizeMeters="105" fPitchYSizeMeters="68" iFrameRateFps="25">'
            f"{periods}</match></MetaData>"
        )
        with (folder / frames).open("wb") as file:
            for period in (1, 2):
                _write_frames(game, period, count, file.write)
        manifest += [f"  - events: {events}", f"    tracking: [{meta}, {frames}]"]
    (folder / "manifest.yaml").write_text("\n".join(manifest) + "\n")


def _write_frames(game: Game, period: int, count: int, write: Callable[[bytes], int]) -> None:
    """Everyone runs in a straight line between actions, and the teams change ends at half-time."""
    actions = [action for action in game.actions if action.period == period]
    times, clock = [a.seconds for a in actions], (np.arange(count) * FRAME_S).round(2)
    known = np.array([[*a.places, a.start] for a in actions]).reshape(len(actions), -1)
    places = np.column_stack([np.interp(clock, times, column) for column in known.T]).reshape(
        count, -1, 2
    )
    places = ((places - PITCH / 2) * (1 if period == 1 else -1)).round(2)
    for frame, latest in enumerate((np.searchsorted(times, clock, "right") - 1).clip(0).tolist()):
        *people, ball = places[frame].tolist()
        players = [
            {"playerId": str(who), "number": who % 100, "xyz": [*place, 0], "speed": 0}
            for who, place in zip(game.player_ids(actions[latest]), people, strict=True)
        ]
        line = {
            "period": period,
            "frameIdx": (period - 1) * count + frame,
            "gameClock": float(clock[frame]),
            "live": True,
            "lastTouch": "home",
        }
        write(
            orjson.dumps(
                line
                | {
                    "ball": {"xyz": [*ball, 0], "speed": 0},
                    "homePlayers": players[:TEAM],
                    "awayPlayers": players[TEAM:],
                }
            )
            + b"\n"
        )


_WRITERS = {"wyscout": _wyscout, "statsbomb": _statsbomb, "spadl": _spadl, "tracking": _tracking}
