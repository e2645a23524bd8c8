"""Football sense: what-ifs on real moments, whose right answer any coach knows."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.pipeline.features.records import LENGTH, WIDTH
from pitchmamba.pipeline.inference.trust import trusted
from pitchmamba.pipeline.inspection.match import MatchAnalysis
from pitchmamba.pipeline.inspection.situation import KINDS, Situation
from pitchmamba.pipeline.run.run import RunLike, held_out, load_run

#: Each check: what is measured, and the range in which its median makes sense.
CHECKS = {
    "penalty": ("xG", 0.70, 0.82),
    "empty goal": ("xG from about 10 m, with every opponent removed", 0.65, 1.0),
    "offside": ("Completion 5 m offside, over that 1 m onside", 0.0, 0.5),
    "offside value": ("The pass's value 5 m offside, less that 1 m onside", -1.0, 0.0),
    "striker alone": (
        "The value of reaching him with his markers removed, over that with them",
        1.1,
        np.inf,
    ),
    "blocked lane": ("Completion with an opponent in the lane, over that without", 0.0, 0.95),
    "blocked choice": ("The chance of trying that pass, over that without him", 0.0, 0.7),
}
_Found = Iterator[tuple[str, float]]
_EACH_MATCH = 6


def football_sense(run: RunLike, data: Any = None, matches: int = 8) -> pl.DataFrame:
    """One row for each check that these held-out matches allow. All but two need positions."""
    run, found = load_run(run), defaultdict(list)
    dataset = trusted(run, held_out(run.data_or(data), [run]))
    for match in dataset.subset(dataset.entries[-matches:]):
        for check, value in _measured(MatchAnalysis(run, match)):
            found[check].append(value)
    rows = [
        (
            check,
            about,
            len(values),
            (median := float(np.median(values))),
            low,
            high,
            low <= median <= high,
        )
        for check, (about, low, high) in CHECKS.items()
        if (values := found[check])
    ]
    return pl.DataFrame(
        rows, ["check", "measure", "moments", "median", "low", "high", "passed"], orient="row"
    )


def _measured(match: MatchAnalysis) -> _Found:
    actions, wide = match.actions, (pl.col("start_y") - WIDTH / 2).abs()
    yield from (
        ("penalty", xg) for xg in actions.filter(type_name="shot_penalty")["xg"].drop_nulls()
    )
    near = ((LENGTH - pl.col("start_x")) ** 2 + wide**2).sqrt().is_between(8, 12) & (wide < 6)
    passes = pl.col("has_positions") & (pl.col("type_name") == "pass")
    tried: list[tuple[pl.Expr, Callable[[MatchAnalysis, int, Situation], _Found]]] = [
        (near & (pl.col("type_name") == "shot"), _empty_goal),
        (passes & pl.col("start_x").is_between(55, 75), _offside),
        (passes & pl.col("start_x").is_between(72, 92), _striker_alone),
        (passes & pl.col("receiver_node").is_not_null(), _blocked_lane),
    ]
    for rows, check in tried:
        ids = actions.filter(rows)["action_id"]
        for action in ids.gather_every(max(1, len(ids) // _EACH_MATCH)):
            yield from check(match, action, match.at(action))


def _side(moment: Situation, kind: int) -> pl.DataFrame:
    return moment.players.filter(kind=KINDS[kind])


def _pass_to(moment: Situation, name: str) -> dict[str, Any]:
    return moment.options.filter(name=name).row(0, named=True)


def _empty_goal(match: MatchAnalysis, action: int, real: Situation) -> _Found:
    empty = match.what_if(action, remove=_side(real, 2)["name"].to_list())
    if (chance := empty.options["p_complete"][0]) is not None:
        yield "empty goal", chance


def _offside(match: MatchAnalysis, action: int, real: Situation) -> _Found:
    line = float(match.reading.batch.graphs.notes["offside_x"][real.happened["row"]])
    if real.happened["start_x"] + 5 < line < LENGTH - 8 and len(mates := _side(real, 1)):
        name, y = mates.sort("x")["name", "y"].row(-1)
        on, off = (_pass_to(match.what_if(action, {name: (line + m, y)}), name) for m in (-1, 5))
        yield "offside", off["p_complete"] / on["p_complete"]
        yield "offside value", off["expected_value"] - on["expected_value"]


def _striker_alone(match: MatchAnalysis, action: int, real: Situation) -> _Found:
    in_box = (pl.col("x") > LENGTH - 16.5) & ((pl.col("y") - WIDTH / 2).abs() < 12)
    for name, x, y in _side(real, 1).filter(in_box)["name", "x", "y"].head(1).rows():
        outfield = _side(real, 2).sort("x").head(-1)
        markers = outfield.filter((pl.col("x") - x) ** 2 + (pl.col("y") - y) ** 2 < 8**2)["name"]
        if len(markers):
            marked, alone = (
                _pass_to(m, name) for m in (real, match.what_if(action, remove=markers.to_list()))
            )
            yield "striker alone", alone["value_if_complete"] / marked["value_if_complete"]


def _blocked_lane(match: MatchAnalysis, action: int, real: Situation) -> _Found:
    name, *place = real.players["name", "x", "y"].row(real.happened["receiver_node"])
    ball = np.array(real.players["x", "y"].row(0))
    if np.linalg.norm(place - ball) > 10 and len(rivals := _side(real, 2)) > 2:
        middle = tuple(((ball + place) / 2).clip(0, (LENGTH, WIDTH)))
        blocked = match.what_if(action, {rivals["name"][len(rivals) // 2]: middle})
        before, after = _pass_to(real, name), _pass_to(blocked, name)
        yield "blocked lane", after["p_complete"] / before["p_complete"]
        yield "blocked choice", after["p_chosen"] / before["p_chosen"]
