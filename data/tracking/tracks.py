"""Tracking as arrays. kloppy reads most formats, a few thousand frames at a time where they allow.

kloppy makes about fifty objects of every frame, which is several gigabytes for a whole match.
"""

import io
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pitchmamba.data import spadl
from pitchmamba.data.tracking.columns import BALL, UNSEEN_BALL_Z, Columns, read_columns
from pitchmamba.data.tracking.formats import Files

CHUNK_FRAMES = 2000


class Person(NamedTuple):
    away: bool
    player_id: str
    shirt: int | None
    name: str | None
    role_id: int


@dataclass(frozen=True)
class Tracks:
    """Frames in order of time, in metres on one fixed map. NaN where someone is not seen."""

    period: NDArray[Any]
    seconds: NDArray[Any]
    #: (frames, 1 + people, 2); the ball comes first.
    places: NDArray[Any]
    people: tuple[Person, ...]
    team_ids: tuple[str, str]

    def keep(self, frames: NDArray[Any]) -> "Tracks":
        return replace(
            self,
            period=self.period[frames],
            seconds=self.seconds[frames],
            places=self.places[frames],
        )


def read_tracks(given: Files | Any) -> Tracks:
    """From files, or from a kloppy data set."""
    if isinstance(given, Files) and (columns := read_columns(given)):
        return _of_columns(columns)
    people: dict[tuple[bool, str], tuple[int, Person]] = {}
    clocks, last_id = [np.empty((0, 2))], None
    parts: list[NDArray[Any]] = []
    for dataset in _datasets(given):
        frames = [frame for frame in dataset.frames if frame.period]
        if not frames:
            continue
        clock = np.array([(frame.period.id, frame.timestamp.total_seconds()) for frame in frames])
        if parts and frames[0].frame_id == last_id:
            # Each chunk repeats the last frame before it, since some readers count from their first.
            clock[clock[:, 0] == clock[0, 0], 1] += clocks[-1][-1, 1] - clock[0, 1]
        last_id = frames[-1].frame_id
        clocks.append(clock)
        parts.append(_places(frames, people))
    places = np.full((sum(map(len, parts)), 1 + len(people), 2), np.nan, np.float32)
    for part, start in zip(parts, np.cumsum([0, *map(len, parts)]), strict=False):
        places[start : start + len(part), : part.shape[1]] = part
    clock, frames_once = np.unique(np.concatenate(clocks).round(6), axis=0, return_index=True)
    return _tracks(clock, places[frames_once], people, dataset.metadata)


def _tracks(
    clock: NDArray[Any], places: NDArray[Any], people: dict[Any, Any], metadata: Any
) -> Tracks:
    home, away = sorted(metadata.teams, key=lambda team: team.ground.value != "home")
    persons, teams = tuple(p for _, p in people.values()), (str(home.team_id), str(away.team_id))
    return Tracks(clock[:, 0].astype(int), clock[:, 1], places, persons, teams)


def _of_columns(columns: Columns) -> Tracks:
    people: dict[tuple[bool, str], tuple[int, Person]] = {}
    rows, metadata = columns.rows, columns.metadata
    players = {columns.key(player): player for team in metadata.teams for player in team.players}
    seen = rows["who"].unique(maintain_order=True)
    index = {BALL: 0} | {key: _column(players[key], people) for key in seen if key in players}
    who = pl.DataFrame({"who": seen, "column": [index.get(key, -1) for key in seen]})
    rows = rows.join(who, "who").filter(pl.col("column") >= 0)
    instant = (rows["period"] * 1e5 + rows["seconds"]).round(6)
    instants = instant.unique().sort().to_numpy()
    places = np.full((len(instants), 1 + len(people), 2), np.nan, np.float32)
    pitch = metadata.pitch_dimensions
    stretch = np.array([spadl.LENGTH_M / pitch.pitch_length, spadl.WIDTH_M / pitch.pitch_width])
    places[np.searchsorted(instants, instant.to_numpy()), rows["column"].to_numpy()] = rows[
        "x", "y"
    ].to_numpy()
    places *= stretch
    places += (spadl.LENGTH_M / 2, spadl.WIDTH_M / 2)
    period = (instants / 1e5).round()
    clock = np.column_stack([period, (instants - 1e5 * period).round(6)])
    return _tracks(clock, places, people, metadata)


def _datasets(given: Files | Any) -> Iterator[Any]:
    if not isinstance(given, Files):
        yield given.transform(to_coordinate_system="kloppy")
        return
    form = given.format
    roles = [role for role, kind in form.roles.items() if kind.endswith(("tracking", "MA25"))]
    if form.header_lines is None or given.file(form.main_role).suffix == ".json":
        yield given.load({})
        return
    with ExitStack() as stack:
        files = {role: stack.enter_context(given.file(role).open()) for role in roles}
        headers = {role: list(islice(file, form.header_lines)) for role, file in files.items()}
        openers: dict[bytes, bytes] = {}
        lines: dict[str, list[bytes]] = {role: [] for role in roles}
        while all(
            (
                fresh := {role: list(islice(file, CHUNK_FRAMES)) for role, file in files.items()}
            ).values()
        ):
            lines = {role: lines[role][-1:] + fresh[role] for role in roles}
            yield given.load(
                {role: io.BytesIO(b"".join(headers[role] + lines[role])) for role in roles}
            )
            if form.reader.startswith("pff"):  # it needs each earlier period's first frame at hand
                for line in fresh["raw_data"]:
                    if period := re.search(rb'"period": ?([1-4])', line):
                        openers.setdefault(period[1], line)
                headers["raw_data"] = list(openers.values())


def _places(frames: list[Any], people: dict[tuple[bool, str], tuple[int, Person]]) -> NDArray[Any]:
    columns: dict[int, int] = {}  # by object, since hashing kloppy's players is slow
    values: list[float] = []
    for row, frame in enumerate(frames):
        ball = frame.ball_coordinates
        if (
            ball is not None
            and ball.x is not None
            and (getattr(ball, "z", None) or 0) > UNSEEN_BALL_Z
        ):
            values += (row, 0, ball.x, ball.y)
        for player, data in frame.players_data.items():
            column = columns.get(id(player))
            if column is None:
                column = columns[id(player)] = _column(player, people)
            if column and (point := data.coordinates) is not None:
                values += (row, column, point.x, point.y)
    rows, who, x, y = np.array(values, float).reshape(-1, 4).T
    places = np.full((len(frames), 1 + len(people), 2), np.nan, np.float32)
    places[rows.astype(int), who.astype(int)] = np.column_stack(
        [x * spadl.LENGTH_M, (1 - y) * spadl.WIDTH_M]
    )
    # kloppy turns PFF's extra time by negating places that run from 0 to 1, which leaves the pitch.
    negated = (places[..., 0] < 0).sum(1) > 5 + (places[..., 0] > 0).sum(1)
    places[negated] += (spadl.LENGTH_M, -spadl.WIDTH_M)
    return places


def _column(player: Any, people: dict[tuple[bool, str], tuple[int, Person]]) -> int:
    """0 for those who are left out: officials, and tracks that are nobody in particular."""
    if getattr(player, "team", None) is None or "_anon_" in str(player.player_id):
        return 0
    shirt = int(player.jersey_no) if str(player.jersey_no).isdecimal() else None
    person = Person(
        player.team.ground.value != "home",
        str(player.player_id),
        shirt,
        player.name,
        spadl.role_id(player.starting_position),
    )
    return people.setdefault((person.away, person.player_id), (1 + len(people), person))[0]
