"""What the front end may ask the model about a moment."""

import threading
from functools import lru_cache
from typing import Any, Literal

import msgspec
import numpy as np
import polars as pl

from pitchmamba.data import PitchMambaError, spadl
from pitchmamba.pipeline.features.records import PITCH
from pitchmamba.pipeline.inference.prospects import prospects
from pitchmamba.pipeline.inference.surface import surface
from pitchmamba.pipeline.inspection.match import MatchAnalysis
from pitchmamba.pipeline.inspection.rollouts import roll_from, shot_chance
from pitchmamba.pipeline.inspection.what_if import Change, Changed, what_if
from pitchmamba.pipeline.report.words import TYPES
from pitchmamba.pipeline.viewer.content import Content, pictures, player_keys, shades

_CONTINUATIONS, _STEPS, _PATHS, _REASONS = 200, 8, 12, 5


class Question(msgspec.Struct, forbid_unknown_fields=True):
    ask: Literal["what if", "why", "surface", "roll", "known"]
    row: int = 0
    #: By player: how far he is moved, in metres as the acting team plays.
    moved: dict[str, tuple[float, float]] = {}
    removed: list[str] = []
    swapped: dict[str, str] = {}
    lead: int | None = None


class Oracle:
    """Answers about one match, one question at a time."""

    def __init__(self, analysis: MatchAnalysis):
        self.analysis, self.reading, self._lock = analysis, analysis.reading, threading.Lock()
        self._at = lru_cache(8)(lambda row: analysis.at(analysis.actions["action_id"][row]))

    def answer(self, request: Any) -> Content:
        """A question that cannot be answered gets an ``error``."""
        try:
            question = msgspec.convert(request, Question)
            if not 0 <= question.row < self.analysis.actions.height or abs(question.lead or 0) > 20:
                raise PitchMambaError("There is no such moment or score.")
            with self._lock:
                return getattr(self, "_" + question.ask.replace(" ", "_"))(question)
        except (PitchMambaError, msgspec.ValidationError) as error:
            return {"error": str(error)}

    def _changed(self, question: Question) -> Changed:
        real = self._at(question.row)
        places = {
            who: tuple(np.add(real.players["x", "y"].row(real.node(who)), step).clip(0, PITCH))
            for who, step in question.moved.items()
        }
        given: tuple[Any, ...] = places, question.removed, question.swapped, question.lead, None
        return what_if(self.reading, real, Change(*given))

    def _what_if(self, question: Question) -> Content:
        changed = self._changed(question)
        found = prospects(changed.answer, changed.graphs)
        (picture,) = pictures(changed.answer, changed.graphs, found, player_keys(self.analysis))
        # Players without a name keep the numbers that they had.
        keys = changed.situation.players.select(pl.coalesce("player_id", "name")).to_series()
        return picture | {
            "people": [
                (key, *rest) for key, (_, *rest) in zip(keys, picture["people"], strict=False)
            ]
        }

    def _why(self, question: Question) -> Content:
        why = self.analysis.explain(self.analysis.actions["action_id"][question.row])
        earlier = why.earlier.head(_REASONS).select(
            "clock", "player", pl.col("type_name").replace(TYPES), "effect"
        )
        return {
            "target": TYPES.get(why.target, why.target),
            "chance": why.chance,
            "players": why.players.head(_REASONS)
            .select(pl.coalesce("player_id", "name"), "effect")
            .rows(),
            "earlier": earlier.rows(),
        }

    def _surface(self, question: Question) -> Content:
        changed = self._changed(question)
        value = surface(changed.answer, changed.graphs, 0, changed.cue).expected_value
        low, high = float(value.min()), float(value.max())
        return {
            "heat": shades(np.sqrt((value - low) / (high - low + 1e-9))),
            "low": low,
            "high": high,
        }

    def _roll(self, question: Question) -> Content:
        changed = self._changed(question)
        rolled = roll_from(self.reading, changed.stepper, [changed.cue], _CONTINUATIONS, _STEPS, 0)
        ours = pl.col("team_id") == pl.col("team_id").first()
        lost = (~ours & (pl.col("result_name") == "success")).cum_max().over("rollout")
        shown = rolled.filter(pl.col("rollout") < _PATHS, ~lost, ours).drop_nulls()
        return {
            "steps": _STEPS,
            "continuations": _CONTINUATIONS,
            "shot": shot_chance(rolled),
            "kept": 1 - rolled.filter(lost)["rollout"].n_unique() / _CONTINUATIONS,
            "paths": [
                np.nan_to_num(p[list(spadl.PLACES)].to_numpy()).reshape(-1, 2).round(1).tolist()
                for p in shown.partition_by("rollout")
            ],
        }

    def _known(self, question: Question) -> Content:
        """The players who can be swapped in."""
        vocabulary, space = self.reading.run.vocabulary, f"{self.analysis.match.info.id_space}:"
        keys = [key for key in vocabulary.players if key.startswith(space)]
        return {"players": sorted((vocabulary.names.get(key, key), key) for key in keys)}
