"""Matches as a user's plain SPADL table."""

import polars as pl

from pitchmamba import Dataset

_COLUMNS = "^(period|team|player|type|result|bodypart)_id$", "time_seconds", "^(start|end)_[xy]$"


def bare_table(matches: Dataset) -> pl.DataFrame:
    """With no provider, line-ups or positions."""
    return pl.concat(
        match.actions.select(*_COLUMNS, original_event_id="action_id", game_id=number)
        for number, match in enumerate(matches)
    )
