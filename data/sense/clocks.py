"""Periods and clocks."""

from collections import Counter

import numpy as np
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.errors import PitchMambaError

MAX_PERIOD_S = 2 * 3600.0
#: A period whose first action comes this soon after its start on the match clock has kicked off.
_KICK_OFF_S = 15.0
_LONGEST_S = (75 * 60, 75 * 60, 30 * 60, 30 * 60)
_SILENCE_S = 10 * 60


def on_period_clocks(actions: pl.DataFrame, where: str, repairs: Counter[str]) -> pl.DataFrame:
    """Rows in order, with seconds since each period began."""
    period, seconds = actions["period_id"].to_numpy(), actions["time_seconds"].to_numpy().copy()
    repairs["action before its period began put at its start"] += int((seconds < 0).sum())
    for number in np.unique(period):
        rows, start = period == number, spadl.PERIOD_START_S[number - 1]
        first, span = seconds[rows].min(), np.ptp(seconds[rows])
        if start and start <= first < start + _KICK_OFF_S:
            seconds[rows] -= start
            repairs["action on a clock that ran on from the period before"] += int(rows.sum())
        elif start and first >= start - 60:
            raise PitchMambaError(
                f"{where}: period {number} begins at {first:.0f} s, expected seconds since the "
                "period began, not the match."
            )
        if seconds[rows].max() > MAX_PERIOD_S:
            raise PitchMambaError(
                f"{where}: period {number} runs to {seconds[rows].max():.0f} s, and the limit is "
                f"{MAX_PERIOD_S:.0f}. Is the clock in milliseconds?"
            )
        if rows.sum() >= 150 and span < 0.4 * rows.sum():
            raise PitchMambaError(
                f"{where}: period {number} has {rows.sum()} actions in {span:.0f} s. Is the clock "
                "in minutes?"
            )
    return actions.with_columns(time_seconds=seconds.clip(0))


def clock_doubts(actions: pl.DataFrame) -> list[str]:
    period, seconds = actions["period_id"].to_numpy(), actions["time_seconds"].to_numpy()
    doubts = []
    for number in range(1, period.max() + 1):
        times = np.append(0, seconds[period == number])
        if len(times) == 1:
            doubts.append(f"period {number} has no actions")
        elif (gap := np.diff(times).max()) > _SILENCE_S:
            doubts.append(f"period {number} has no action for {gap / 60:.0f} minutes")
        elif times[-1] > _LONGEST_S[number - 1]:
            doubts.append(f"period {number} lasts {times[-1] / 60:.0f} minutes")
    return doubts
