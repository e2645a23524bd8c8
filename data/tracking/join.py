"""Tracking joined to a match's events. Each action sees the last frame at or before it, and the past."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pitchmamba.data import spadl
from pitchmamba.data.build import with_positions
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Cut, Feed, Source
from pitchmamba.data.files import File
from pitchmamba.data.match import KINDS, Match, MatchInfo
from pitchmamba.data.tracking.formats import Files
from pitchmamba.data.tracking.squads import identify
from pitchmamba.data.tracking.tracks import Tracks, read_tracks

Array = NDArray[Any]
_PITCH = np.array([spadl.LENGTH_M, spadl.WIDTH_M], np.float32)
#: An older frame is not used. Velocity is measured over at least the last VELOCITY_S.
STALE_S, VELOCITY_S = 1.0, 0.4
MAX_SPEED, MARGIN_M = 13.0, 8.0
#: Clocks that differ by less than this are taken to agree, and no more are searched than this.
TOLERANCE_S, SEARCH_S = 0.25, 120.0
_ENOUGH_ACTIONS = 15


@dataclass(frozen=True, eq=False)
class Alignment:
    """What users may state in advance, by period."""

    #: The tracking's clock minus the events'.
    offset_s: dict[int, float] = field(default_factory=dict)
    home_attacks_right: dict[int, bool] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class TrackedSource:
    """The events of one match, with files or a kloppy data set."""

    events: Source
    tracking: Files | Any
    alignment: Alignment = Alignment()
    several = False

    @property
    def files(self) -> tuple[File, ...]:
        return (
            self.events.files + self.tracking.paths
            if self.events.files and isinstance(self.tracking, Files)
            else ()
        )

    def feeds(self) -> Iterator[Feed]:
        feeds = list(self.events.feeds())
        if len(feeds) != 1:
            raise PitchMambaError(
                f"{_origin(self.tracking)}: the events hold several matches. Give its game_id in "
                "a manifest."
            )
        yield TrackedFeed(feeds[0], self.tracking, self.alignment)


@dataclass(eq=False)
class TrackedFeed:
    events: Feed
    tracking: Files | Any
    alignment: Alignment
    #: The frames once they are read, and whether they were cut short.
    tracks: Tracks | None = None
    whole: bool = True

    @property
    def info(self) -> MatchInfo:
        return self.events.info

    def cut(self, at: Cut) -> "TrackedFeed":
        tracks = self.tracks = self.tracks or read_tracks(self.tracking)
        now = at.time_seconds + self.alignment.offset_s.get(at.period_id, 0) + 1e-6
        past = (tracks.period < at.period_id) | (
            (tracks.period == at.period_id) & (tracks.seconds <= now)
        )
        return replace(self, events=self.events.cut(at), tracks=tracks.keep(past), whole=False)

    def convert(self) -> Match | None:
        if (match := self.events.convert()) is None:
            return None
        tracks, origin = self.tracks or read_tracks(self.tracking), _origin(self.tracking)
        squads = identify(match, tracks)
        actions, repairs, parts = match.actions, Counter[str](), []
        run = np.zeros(tracks.places.shape[1], np.float32)
        for period in np.unique(tracks.period).tolist():
            frames, rows = tracks.keep(tracks.period == period), actions.filter(period_id=period)
            offset = self.alignment.offset_s.get(period, 0.0)
            right, known_from = self._direction(frames, squads.away, period)
            away = (rows["team_id"] != match.info.home_team_id).to_numpy()
            times, flip = rows["time_seconds"].to_numpy(), away == right
            starts = rows.select("start_x", "start_y").to_numpy()
            actors = squads.columns(rows["player_id"], away)
            if self.whole:
                on_map = np.where(flip[:, None], _PITCH - starts, starts)
                _check_clocks(frames, times, on_map, actors, offset, f"{origin}, period {period}")
            now = _last_frame(frames.seconds, times + offset, known_from)
            distance = run + _distance_run(frames)
            run, seen = distance[-1], now >= 0
            places = frames.places[now[seen]]
            velocity, flip = _velocity(frames, now[seen]), flip[seen, None, None]
            places, velocity = (
                np.where(flip, _PITCH - places, places),
                np.where(flip, -velocity, velocity),
            )
            kinds = _kinds(places, away[seen], squads.away, actors[seen], starts[seen])
            inside = (np.abs(places - _PITCH / 2) <= _PITCH / 2 + MARGIN_M).all(-1)
            repairs["tracking frame without the ball"] += int((~inside[:, 0]).sum())
            row, who = np.nonzero(inside)
            values = np.column_stack(
                [places[row, who], velocity[row, who], distance[now[seen][row], who]]
            )
            parts.append(
                pl.DataFrame(values, ["x", "y", "vx", "vy", "run_m"], orient="row").with_columns(
                    action_id=rows["action_id"].to_numpy()[seen][row],
                    kind=pl.Series(KINDS).gather(kinds[row, who]),
                    player_id=pl.Series(squads.ids, dtype=pl.String).gather(who),
                    keeper=squads.keeper[who],
                    column=who,
                )
            )
        positions = pl.concat(parts) if parts else pl.DataFrame()
        if positions.is_empty() and self.whole:
            raise PitchMambaError(
                f"{origin}: no frame lies at or just before any action of match {self.info.game_id}. "
                "Is it the same match? If few players are tracked, state home_attacks_right in "
                "a manifest."
            )
        if positions.height:
            match = squads.with_line_up(match, positions)
            repairs["action without a tracking frame"] = (
                actions.height - positions["action_id"].n_unique()
            )
        return with_positions(match, positions, repairs=dict(repairs))

    def _direction(self, frames: Tracks, away: Array, period: int) -> tuple[bool, int]:
        """Whether the home team attacks to the right, and the frame from which that is known.

        In the period's first frame that shows both teams, each stands nearer its own goal.
        """
        if period in self.alignment.home_attacks_right:
            return self.alignment.home_attacks_right[period], 0
        x = frames.places[:, 1:, 0]
        teams = x[:, ~away[1:]], x[:, away[1:]]
        shown = np.all([np.isfinite(t).sum(1) >= np.clip(t.shape[1], 1, 5) for t in teams], 0)
        if not shown.any():
            return True, len(shown)
        first = int(shown.argmax())
        return bool(np.nanmean(teams[0][first]) < np.nanmean(teams[1][first])), first


def _origin(tracking: Files | Any) -> str:
    return str(tracking.paths[0]) if isinstance(tracking, Files) else "the kloppy tracking"


def _last_frame(seconds: Array, times: Array, first: int = 0) -> Array:
    """The last frame at or before each time, or −1 if there is no fresh one."""
    frame = np.searchsorted(seconds, times + 1e-6, "right") - 1
    return np.where((frame >= first) & (times - seconds[frame] <= STALE_S), frame, -1)


def _velocity(frames: Tracks, now: Array) -> Array:
    before = _last_frame(frames.seconds, frames.seconds[now] - VELOCITY_S)
    elapsed = np.where(before >= 0, frames.seconds[now] - frames.seconds[before], np.nan)
    velocity = (frames.places[now] - frames.places[before]) / elapsed[:, None, None]
    # Anyone faster is two tracks that were swapped. The ball has no such limit.
    velocity[:, 1:][np.linalg.norm(velocity[:, 1:], axis=-1) > MAX_SPEED] = np.nan
    return velocity


def _distance_run(frames: Tracks) -> Array:
    steps = np.linalg.norm(np.diff(frames.places, axis=0, prepend=frames.places[:1]), axis=-1)
    plausible = steps <= MAX_SPEED * np.diff(frames.seconds, prepend=frames.seconds[0])[:, None]
    plausible[:, 0] = False
    return np.where(plausible, steps, 0).cumsum(0)


def _kinds(places: Array, acting_away: Array, away: Array, actors: Array, starts: Array) -> Array:
    """An actor who cannot be found by his id is the player of his team nearest the action."""
    ours = acting_away[:, None] == away
    ours[:, 0] = False
    kinds = np.where(ours, KINDS.index("teammate"), KINDS.index("opponent"))
    gaps = np.where(
        ours, np.nan_to_num(np.linalg.norm(places - starts[:, None], axis=-1), nan=np.inf), np.inf
    )
    actors = np.where(
        actors > 0, actors, np.where(gaps.min(1, initial=np.inf) < 5, gaps.argmin(1), 0)
    )
    kinds[np.arange(len(kinds)), actors] = KINDS.index("actor")
    kinds[:, 0] = KINDS.index("ball")
    return kinds


def _check_clocks(
    frames: Tracks, times: Array, starts: Array, actors: Array, offset: float, where: str
) -> None:
    """Refuse an offset at which the ball, or else the actor, is clearly not where actions start.

    The search reads the whole period, so its result is never applied, only reported.
    """
    if len(times) < _ENOUGH_ACTIONS or np.ptp(frames.seconds) < 60:
        return
    step = -(-len(times) // 200)
    times, starts, actors = times[::step], starts[::step], actors[::step]

    def error(shift: float, at: Array) -> float:
        frame = _last_frame(frames.seconds, times + shift)
        ball, actor = (
            np.linalg.norm(frames.places[frame, who] - at, axis=1) for who in (0, actors)
        )
        gaps = np.where(np.isnan(ball), actor, ball)[frame >= 0]
        gaps = gaps[~np.isnan(gaps)]
        return float(gaps.clip(max=20).mean()) if len(gaps) >= _ENOUGH_ACTIONS else np.inf

    def best(at: Array) -> tuple[float, float]:
        around = np.arange(-SEARCH_S, SEARCH_S, 0.5)
        coarse = min(
            (error(s, at), s)
            for centre in {offset, round(frames.seconds[0], -2)}
            for s in centre + around
        )[1]
        return min((error(s, at), s) for s in coarse + np.arange(-25, 26) * 0.02)

    given, (least, shift) = error(offset, starts), best(starts)
    if least > 12 and (opposite := best(_PITCH - starts)[0]) < 0.7 * least:
        raise PitchMambaError(
            f"{where}: the teams play the other way than the first frame suggests "
            f"({opposite:.1f} m against {least:.1f} m). State home_attacks_right in a manifest."
        )
    if 12 < least < np.inf:
        raise PitchMambaError(
            f"{where}: at any offset within {SEARCH_S:g} s the ball is about {least:.0f} m from "
            "where actions start. Is it the same match?"
        )
    if abs(shift - offset) > TOLERANCE_S and least < 0.8 * given - 0.3:
        raise PitchMambaError(
            f"{where}: the tracking's clock reads {shift:+.2f} s from the events'. Put offset_s: "
            f"{shift:.2f} for this period in a manifest."
        )
