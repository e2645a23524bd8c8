"""The analyst's way into one match."""

import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from pitchmamba.data import Match, PitchMambaError
from pitchmamba.data.errors import unknown
from pitchmamba.data.outputs import check_output
from pitchmamba.pipeline.inference.options import option_table
from pitchmamba.pipeline.inference.prospects import prospects
from pitchmamba.pipeline.inference.surface import Surface, surface
from pitchmamba.pipeline.inspection import tables
from pitchmamba.pipeline.inspection.explain import Explanation, explain
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.inspection.rollouts import roll
from pitchmamba.pipeline.inspection.situation import Situation, situation
from pitchmamba.pipeline.inspection.what_if import Change, Place, what_if
from pitchmamba.pipeline.run.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_SAMPLED_ACTIONS = 5_000_000


class MatchAnalysis:
    """Actions are named by ``action_id``, and players and teams by id or name."""

    def __init__(self, run: Run, match: Match):
        self.match, self.reading = match, Reading(run, match)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.match.info.title})"

    @cached_property
    def actions(self) -> pl.DataFrame:
        """The prediction table, with names, ``possession``, ``value_added`` and ``surprise``."""
        return tables.action_table(self.reading)

    @cached_property
    def options(self) -> pl.DataFrame:
        """The option table."""
        reading = self.reading
        found = prospects(reading.answers[0], reading.batch.graphs, in_open_play=True)
        return option_table(
            self.match, reading.batch, found, reading.chosen, self.match.info.text_ids
        )

    def possessions(
        self,
        team: object = None,
        player: object = None,
        minutes: tuple[float, float] | None = None,
        zone: str | None = None,
        ending: str | None = None,
        min_value: float | None = None,
        min_surprise: float | None = None,
    ) -> pl.DataFrame:
        """The possessions that pass every given filter. ``zone`` is the third where one starts."""
        table = tables.possession_table(self.actions)
        if team is not None:
            table = table.filter(
                pl.col("team_id").is_in(self._rows_of("team", team)["team_id"].to_list())
            )
        if player is not None:
            table = table.filter(
                pl.col("possession").is_in(self._rows_of("player", player)["possession"].to_list())
            )
        if minutes is not None:
            table = table.filter(pl.col("minute").is_between(*minutes))
        for column, value, valid in (
            ("zone", zone, tables.ZONES),
            ("ending", ending, tables.ENDINGS),
        ):
            if value not in (None, *valid):
                raise unknown(column, value, dict.fromkeys(valid, ""))
            table = table if value is None else table.filter(pl.col(column) == value)
        for column, least in (("value_gained", min_value), ("surprise", min_surprise)):
            table = table if least is None else table.filter(pl.col(column) >= least)
        return table

    def possession(self, number: int) -> pl.DataFrame:
        """Its rows of ``actions``."""
        rows = self.actions.filter(pl.col("possession").cast(pl.String) == str(number))
        if rows.is_empty():
            listed = self.possessions().select("possession", "team", "clock").rows()
            raise unknown(
                "possession", number, {str(key): f"{team}, {clock}" for key, team, clock in listed}
            )
        return rows

    def at(self, action: int) -> Situation:
        """The moment at which this action begins."""
        if action not in (ids := self.actions["action_id"].to_list()):
            raise unknown("action", action, dict.fromkeys(map(str, ids), ""))
        action, reading = ids.index(action), self.reading
        return situation(
            reading,
            reading.batch.graphs,
            reading.answers[0],
            reading.prospects,
            action,
            self.actions.row(action, named=True),
        )

    def what_if(
        self,
        action: int,
        move: Mapping[object, Place] | None = None,
        remove: Sequence[object] = (),
        lead: int | None = None,
        type: str | None = None,
        replace: Mapping[object, object] | None = None,
    ) -> Situation:
        """The same moment with players moved, removed or replaced by others that the run knows,
        another lead in goals, or a fixed type. Its ``changes`` lead with what changed most."""
        removed = [remove] if isinstance(remove, str | int) else remove
        change = Change(move or {}, removed, replace or {}, lead, type)
        return what_if(self.reading, self.at(action), change).situation

    def surface(self, action: int) -> Surface:
        """What a pass to each place would be worth, on the cells of ``location_grids``."""
        reading, row = self.reading, self.at(action).happened["row"]
        return surface(reading.answers[0], reading.batch.graphs, row, reading.cue(row))

    def explain(self, action: int, of: object = None) -> Explanation:
        """Explain the chance of a team-mate or a type; by default the receiver, or else the true type."""
        return explain(self.reading, self.at(action), self.actions, of)

    def roll(
        self, action: int, continuations: int = 1000, steps: int = 10, seed: int = 0
    ) -> pl.DataFrame:
        """Sampled actions from this one's opening on, with each team playing left to right."""
        if not (min(continuations, steps) >= 1 and continuations * steps <= MAX_SAMPLED_ACTIONS):
            raise PitchMambaError(
                f"roll: expected 1 to {MAX_SAMPLED_ACTIONS:,} sampled actions in all."
            )
        return roll(self.reading, [self.at(action).happened["row"]], continuations, steps, seed)

    def draw(self, *moments: int | Situation) -> "Figure":
        """Actions or what-ifs, side by side."""
        from pitchmamba.pipeline.inspection.drawing import figure_of

        return figure_of(*(m if isinstance(m, Situation) else self.at(m) for m in moments))

    def step(self, possession: int) -> Any:
        """A notebook widget that steps through a possession."""
        import ipywidgets

        from pitchmamba.pipeline.inspection.canvas import png

        actions = self.possession(possession)["action_id"]
        slider = ipywidgets.SelectionSlider(options=actions.to_list(), description="Action")
        picture = ipywidgets.Image(value=png(self.draw(actions[0])))
        slider.observe(
            lambda change: setattr(picture, "value", png(self.draw(change["new"]))), "value"
        )
        return ipywidgets.VBox([slider, picture])

    def export(self, possession: int, path: str | os.PathLike[str]) -> None:
        """Write a possession as a PNG sheet or a GIF."""
        from pitchmamba.pipeline.inspection.drawing import export

        check_output(Path(path))
        export([self.at(action) for action in self.possession(possession)["action_id"]], Path(path))

    def _rows_of(self, kind: str, given: object) -> pl.DataFrame:
        key, name = pl.col(f"{kind}_id").cast(pl.String), pl.col(kind)
        rows = self.actions.filter(
            (key == str(given)) | (name.str.to_lowercase() == str(given).lower())
        )
        if rows.is_empty():
            raise unknown(
                kind,
                given,
                dict(
                    self.actions.select(key, name).drop_nulls().unique(maintain_order=True).rows()
                ),
            )
        return rows
