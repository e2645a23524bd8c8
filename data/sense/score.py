"""Goals, against the score that the file states."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pitchmamba.data import spadl


def goals(actions: pl.DataFrame, home: str) -> NDArray[Any]:
    """(actions, 2): whether each is a goal for the home team, and for the away team."""
    result, away = actions["result_id"].to_numpy(), (actions["team_id"] != home).to_numpy()
    own = result == spadl.OWNGOAL
    goal = own | (np.isin(actions["type_id"].to_numpy(), spadl.SHOTS) & (result == spadl.SUCCESS))
    return np.column_stack([goal & (away == own), goal & (away != own)])


def score_doubts(
    actions: pl.DataFrame, score: tuple[int, int], stated: tuple[int, int] | None
) -> list[str]:
    if stated is None or score == stated:
        return []
    minute = (spadl.PERIOD_START_S[actions["period_id"][-1] - 1] + actions["time_seconds"][-1]) / 60
    short = f", which end in minute {minute + 1:.0f}," if minute < 88 else ""
    return [
        f"the actions{short} give a score of {score[0]}-{score[1]}, but the file states "
        f"{stated[0]}-{stated[1]}"
    ]
