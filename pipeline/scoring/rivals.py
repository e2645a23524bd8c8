"""Other models as forecasters: another run, or any table of predictions."""

import functools
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from pitchmamba.data import Dataset, Match, PitchMambaError, spadl
from pitchmamba.data.feed import Frame
from pitchmamba.data.files import File
from pitchmamba.data.table_files import has_decimal_commas, ids, numbers, read_table
from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.heads import CLASS, NUMBER, PLACE, YES_NO
from pitchmamba.pipeline.features.records import NOBODY, TEAMMATE, Array, points
from pitchmamba.pipeline.inference.answers import answers
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.scoring.rows import (
    MAX_CANDIDATES,
    NO_CANDIDATE_CHANCE,
    either,
    padded,
    truths,
)
from pitchmamba.pipeline.scoring.tasks import Forecast, class_forecast, point_forecast, tasks_of

#: Gives one or more forecasters' forecasts for a match, by their names.
Rival = Callable[[Match, Batch], Mapping[str, Forecast]]
PROVIDER = "the provider's xG"
#: An anonymous candidate is known by his place, to within this.
_SAME_PLAYER_M = 0.06


def another_run(run: Run, name: str) -> Rival:
    warn_once = functools.cache(logging.getLogger(__name__).warning)

    def forecast(match: Match, scored: Batch) -> dict[str, Forecast]:
        batch = run.batch(match)
        given = answers(run, batch)
        result = class_forecast(*given) | point_forecast(*given)
        ours, theirs = (b.graphs.spots[:, 1 : 1 + MAX_CANDIDATES] for b in (scored, batch))
        players = np.where(theirs["kind"] == TEAMMATE, theirs["player"], -2)
        same = _same_candidates(ours, players, points(theirs))
        if (same.any(2) == (ours["kind"] == TEAMMATE)).all():
            result["receiver"] = padded(
                (same * result["receiver"][:, None, : theirs.shape[1]]).max(2)
            )
        else:
            del result["receiver"]
            warn_once(f"{name} has other candidates, so its receiver is not compared.")
        return {name: result}

    return forecast


def providers_xg(matches: Dataset) -> list[Rival]:
    """The feed's own xG, if every shot has one."""

    def forecast(match: Match, batch: Batch) -> dict[str, Forecast]:
        return {PROVIDER: {"xg": either(np.nan_to_num(batch.labels["provider_xg"]))}}

    shots = (match.actions.filter(pl.col("type_id").is_in(spadl.SHOTS)) for match in matches)
    return [] if any(each["provider_xg"].has_nulls() for each in shots) else [forecast]


def _same_candidates(ours: Array, players: Array, places: Array) -> Array:
    """(actions, ours, theirs)"""
    near = (np.abs(points(ours)[:, :, None] - places[:, None]) <= _SAME_PLAYER_M).all(-1)
    player = ours["player"][:, :, None]
    return (
        (ours["kind"] == TEAMMATE)[:, :, None]
        & (player == players[:, None])
        & (near | (player != NOBODY))
    )


class TableRival:
    """Predictions under the names of our own columns. It is scored on every task that it has."""

    def __init__(self, run: Run, name: str, given: Any):
        self.name, named = name, isinstance(given, str | Path)
        if type(given).__module__.startswith("pandas"):  # whose lists would be read as text
            given = pl.from_pandas(given)
        table = read_table(File(Path(given).expanduser()) if named else Frame(given))
        for key in ("game_id", "action_id"):
            if key not in table.columns:
                raise PitchMambaError(
                    f"{name}: the table lacks {key}, which joins it to the actions."
                )
        classes = {head.name: head.classes for head in run.featuriser.declared.targets}
        self.tasks: dict[str, tuple[str, list[str]]] = {}
        for key, task in tasks_of(run).items():
            columns = task.columns.split()
            if task.kind == CLASS and columns:
                columns = [task.columns + c for c in classes.get(key, run.featuriser.actions.types)]
            if (any if task.kind == CLASS else all)(
                c in table.columns for c in columns
            ) and columns:
                self.tasks[key] = task.kind, columns
        if not self.tasks and "candidates" not in table.columns:
            raise PitchMambaError(
                f"{name}: the table has no predictions. Name its columns as in ours, such as "
                "p_type_pass, candidates or pass_end_x and pass_end_y."
            )
        wanted = [c for _, columns in self.tasks.values() for c in columns if c in table.columns]
        comma = has_decimal_commas(table, wanted)
        table = table.with_columns(
            *(ids(table, key, name) for key in ("game_id", "action_id")),
            *(numbers(table, column, comma, name) for column in wanted),
        )
        if table["game_id", "action_id"].is_duplicated().any():
            raise PitchMambaError(f"{name}: an action has several rows.")
        self.games = {game: rows for (game,), rows in table.group_by("game_id")}

    def covered(self, matches: Dataset) -> Dataset:
        if not (entries := [e for e in matches.entries if e.info.game_id in self.games]):
            raise PitchMambaError(f"{self.name}: the table has none of the held-out matches.")
        return matches.subset(entries)

    def __call__(self, match: Match, batch: Batch) -> dict[str, Forecast]:
        actions = match.actions.select(action_id=pl.col("given_id").cast(pl.String))
        rows = actions.join(
            self.games[match.info.game_id], "action_id", "left", maintain_order="left"
        )
        truth, forecast = truths(batch), {}
        for task, (kind, columns) in self.tasks.items():
            absent = np.zeros(rows.height)
            values = np.stack(
                [rows[c].to_numpy() if c in rows.columns else absent for c in columns], 1
            )
            labels = truth[task].reshape(rows.height, -1)[:, 0]
            scored = np.isfinite(labels) if kind in (PLACE, NUMBER) else labels >= 0
            self._refuse(
                match, scored & np.isnan(values).any(1), f"has no {task.replace('_', ' ')}"
            )
            if kind in (CLASS, YES_NO):
                values = either(values[:, 0]) if kind == YES_NO else values
                wrong = (values < 0).any(1) | (np.abs(values.sum(1) - 1) > 0.02)
                self._refuse(match, scored & wrong, f"has {task} chances that do not sum to 1")
            forecast[task] = np.nan_to_num(values).astype(np.float32)
        if "candidates" in rows.columns:
            forecast["receiver"] = self._receivers(
                match, batch, rows["candidates"], truth["receiver"]
            )
        return {self.name: forecast}

    def _receivers(self, match: Match, batch: Batch, column: pl.Series, truth: Array) -> Array:
        """A candidate whom the table leaves out gets the chance that we would."""
        lists = [orjson.loads(v) if isinstance(v, str) else v for v in column.to_list()]
        self._refuse(
            match, (truth >= 0) & np.array([v is None for v in lists]), "has no candidates"
        )
        row_of = {who: row for row, who in enumerate(match.players["team_id", "player_id"].rows())}
        players = np.full((len(lists), MAX_CANDIDATES), -2)
        values = np.zeros((len(lists), MAX_CANDIDATES, 3))
        for action, (team, listed) in enumerate(zip(match.actions["team_id"], lists, strict=True)):
            for rank, one in enumerate((listed or ())[:MAX_CANDIDATES]):
                who = one.get("player_id")
                known = row_of.get((team, str(who).removesuffix(".0")), -2)
                players[action, rank] = NOBODY if who is None else known
                values[action, rank] = [one.get(key) or 0 for key in ("x", "y", "p_pass")]
        wrong = (truth >= 0) & (np.abs(values[..., 2].sum(1) - 1) > 0.02)
        self._refuse(match, wrong, "has candidates whose p_pass does not sum to 1")
        ours = batch.graphs.spots[:, 1 : 1 + MAX_CANDIDATES]
        same = _same_candidates(ours, players, values[..., :2])
        missing = NO_CANDIDATE_CHANCE * (ours["kind"] == TEAMMATE)
        chances = np.where(same.any(2), (same * values[:, None, :, 2]).max(2), missing)
        return padded(chances.astype(np.float32))

    def _refuse(self, match: Match, rows: Array, cause: str) -> None:
        if rows.any():
            raise PitchMambaError(
                f"{self.name}: match {match.info.game_id}, action "
                f"{match.actions['given_id'][int(rows.argmax())]} {cause}. Every model is scored on "
                "the same rows."
            )
