"""Tracking joined to a match's events. Each action sees the frames up to a lead before its touch."""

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
from pitchmamba.data.tracking import motion
from pitchmamba.data.tracking.formats import Files
from pitchmamba.data.tracking.motion import LEAD_S, MARGIN_M, last_frame
from pitchmamba.data.tracking.squads import Squads, identify
from pitchmamba.data.tracking.touches import Logged, find_touches
from pitchmamba.data.tracking.tracks import Tracks, read_tracks

Array = NDArray[Any]
_PITCH = np.array([spadl.LENGTH_M, spadl.WIDTH_M], np.float32)
#: Touches are found across clocks that differ by up to this, and no more are searched than this.
TOLERANCE_S, SEARCH_S = 2.5, 120.0
_ENOUGH_ACTIONS = 15


@dataclass(frozen=True, eq=False)
class Alignment:
    """What users may state in advance, by period."""

    #: The tracking's clock minus the events'.
    offset_s: dict[int, float] = field(default_factory=dict)
    home_attacks_right: dict[int, bool] = field(default_factory=dict)
    #: How long before the touch the inputs end.
    lead_s: float = LEAD_S

    def __post_init__(self) -> None:
        if not 0 <= self.lead_s <= 10:
            raise PitchMambaError(f"lead_s: found {self.lead_s}, expected 0 to 10 seconds.")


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
    #: The frames once they are read, and the match that they gave.
    tracks: Tracks | None = None
    match: Match | None = None
    #: For a feed that was cut: the touches on the tracking's own clock, which belong to the log.
    touches: Array | None = None

    @property
    def info(self) -> MatchInfo:
        return self.events.info

    def cut(self, at: Cut) -> "TrackedFeed":
        tracks = self.tracks = self.tracks or read_tracks(self.tracking)
        match = self.match = self.match or self.convert()
        assert match is not None
        periods = match.actions["period_id"].to_numpy()
        first = tracks.seconds[
            np.searchsorted(tracks.period, periods).clip(max=len(tracks.period) - 1)
        ]
        touches = (first + match.actions["touch_seconds"].to_numpy())[: at.action_id + 1]
        own = np.nan_to_num(touches[periods[: len(touches)] == at.period_id], nan=-np.inf)
        now = own.max() - self.alignment.lead_s + 1e-6
        past = (tracks.period < at.period_id) | (
            (tracks.period == at.period_id) & (tracks.seconds <= now)
        )
        return replace(self, events=self.events.cut(at), tracks=tracks.keep(past), touches=touches)

    def convert(self) -> Match | None:
        if (match := self.events.convert()) is None:
            return None
        tracks = self.tracks or read_tracks(self.tracking)
        squads, touches = identify(match, tracks), np.full(match.actions.height, np.nan)
        run, parts, covered = np.zeros(tracks.places.shape[1], np.float32), [], 0
        for period in np.unique(tracks.period).tolist():
            frames, rows = (
                tracks.keep(tracks.period == period),
                match.actions.filter(period_id=period),
            )
            distance = run + motion.distance_run(frames.seconds, frames.places)
            found, seen = self._period(match, rows, frames, squads, distance)
            touches[rows["action_id"].to_numpy()], run = found - frames.seconds[0], distance[-1]
            parts.append(seen)
            covered += int((rows["time_seconds"] <= np.ptp(frames.seconds)).sum())
        positions = pl.concat(parts) if parts else pl.DataFrame()
        # A clip of a few seconds may well show no touch.
        if positions.is_empty() and self.touches is None and not 0 < covered < _ENOUGH_ACTIONS:
            raise PitchMambaError(
                f"{_origin(self.tracking)}: no action of match {self.info.game_id} has a touch with a "
                "frame before it. Is it the same match, and is the ball tracked? If few players are, "
                "state home_attacks_right in a manifest."
            )
        touched = pl.Series("touch_seconds", touches, nan_to_null=True).round(6)
        match = replace(match, actions=match.actions.with_columns(touched))
        framed = positions["action_id"].n_unique() if parts else 0
        repairs = {
            "action whose touch the tracking does not show": touched.null_count(),
            "touch without a frame before the ball left": touched.count() - framed,
        }
        if framed:
            match = squads.with_line_up(match, positions)
            repairs["tracking frame without the ball"] = (
                framed - positions.filter(kind="ball").height
            )
        return with_positions(match, positions, repairs=repairs)

    def _period(
        self, match: Match, rows: pl.DataFrame, frames: Tracks, squads: Squads, distance: Array
    ) -> tuple[Array, pl.DataFrame]:
        """The touches of one period's actions, and their positions."""
        period, ids = int(frames.period[0]), rows["action_id"].to_numpy()
        right, known_from = motion.home_attacks_right(frames.places, squads.away)
        if period in self.alignment.home_attacks_right:
            right, known_from = self.alignment.home_attacks_right[period], 0
        away = (rows["team_id"] != match.info.home_team_id).to_numpy()
        starts, flip = rows["start_x", "start_y"].to_numpy(), away == right
        actors = squads.columns(rows["player_id"], away)
        if self.touches is None:
            who = np.where(
                actors[:, None] > 0,
                actors[:, None] == np.arange(len(squads.away)),
                away[:, None] == squads.away,
            )
            who[:, 0] = False
            on_map = np.where(flip[:, None], _PITCH - starts, starts)
            times, offset = (
                rows["time_seconds"].to_numpy(),
                self.alignment.offset_s.get(period, 0.0),
            )
            _check_clocks(
                frames, times, on_map, actors, offset, f"{_origin(self.tracking)}, period {period}"
            )
            logged = Logged(times + offset, on_map, rows["type_id"].to_numpy(), who)
            touches = np.append(frames.seconds, np.nan)[
                find_touches(frames.seconds, frames.places, logged)
            ]
        else:
            touches = np.append(self.touches, np.nan)[ids.clip(max=len(self.touches))]
        now = last_frame(frames.seconds, touches - self.alignment.lead_s, known_from)
        places, velocity = frames.places[now], motion.velocities(frames.seconds, frames.places, now)
        turned = flip[:, None, None]
        values = np.dstack(
            [
                np.where(turned, _PITCH - places, places),
                np.where(turned, -velocity, velocity),
                distance[now],
            ]
        )
        kinds = _kinds(values[..., :2], away, squads.away, actors, starts)
        actor = values[np.arange(len(now)), (kinds == KINDS.index("actor")).argmax(1), :4]
        usable = (now >= 0) & ~motion.has_left(values[:, 0, :4], actor)
        inside = (np.abs(places - _PITCH / 2) <= _PITCH / 2 + MARGIN_M).all(-1)
        row, thing = np.nonzero(inside & usable[:, None])
        seen = pl.DataFrame(values[row, thing], ["x", "y", "vx", "vy", "run_m"], orient="row")
        return touches, seen.with_columns(
            action_id=ids[row],
            kind=pl.Series(KINDS).gather(kinds[row, thing]),
            player_id=pl.Series(squads.ids, dtype=pl.String).gather(thing),
            keeper=squads.keeper[thing],
            column=thing,
        )


def _origin(tracking: Files | Any) -> str:
    return str(tracking.paths[0]) if isinstance(tracking, Files) else "the kloppy tracking"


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
        frame = last_frame(frames.seconds, times + shift)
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
