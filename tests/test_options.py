"""xG, xPass, the option table and football sense."""

import dataclasses

import numpy as np
import polars as pl
import pytest

from pitchmamba import Dataset, Inspection, football_sense, inspect, options, predict
from pitchmamba.data import spadl
from pitchmamba.data.simulator import League

UNSEEN = League(matches=2, seed=9)


def test_the_option_table(shipped, league):
    table, actions = options(shipped, league), predict(shipped, league)
    by_action = table.group_by("game_id", "action_id").agg(
        pl.col("p_chosen", "chosen").sum(),
        kinds=pl.col("option").value_counts().len(),
        rows=pl.len(),
    )
    joined = actions.join(by_action, ["game_id", "action_id"], "left")
    restart = pl.col("type_name").is_in([spadl.TYPES[kind] for kind in spadl.RESTARTS])
    assert (joined.select(restart == pl.col("rows").is_null())).to_series().all()
    assert (by_action["rows"] == 12).all() and (by_action["kinds"] == 3).all()
    assert by_action["p_chosen"].max() <= 1 + 1e-5 and by_action["chosen"].max() == 1
    either = pl.col("p_complete") * pl.col("value_if_complete") + (
        1 - pl.col("p_complete")
    ) * pl.col("value_if_lost")
    np.testing.assert_allclose(table.select(either).to_series(), table["expected_value"], atol=1e-6)
    assert (table.filter(option="shot")["value_if_complete"] == 1).all()
    taken = table.filter("chosen", option="pass").join(actions, ["game_id", "action_id"])
    assert (taken["player_id"] == taken["receiver_id"]).all()
    assert taken["receiver_id"].null_count() > 5  # failed passes have a target too


def test_no_option_knows_what_the_player_did(shipped, league):
    match = league[0]
    row = match.actions.filter(pl.col("action_id") > 30, type_id=0)["action_id"][0]
    here = pl.col("action_id") == row
    other = match.actions.with_columns(
        pl.when(here).then(3.0).otherwise(pl.col("end_x", "known_end_x")).name.keep(),
        type_id=pl.when(here).then(spadl.SHOTS[0]).otherwise("type_id"),
    )
    real, changed = (
        options(shipped, Dataset.of(dataclasses.replace(match, actions=a))).filter(here)
        for a in (match.actions, other)
    )
    assert real.drop("chosen").equals(changed.drop("chosen"))
    assert changed.filter("chosen")["option"].to_list() == ["shot"]


def test_chances_stand_on_their_own_actions_and_a_goal_is_worth_one(demo_run):
    table = predict(demo_run, UNSEEN)
    passes = table["type_name"].is_in([spadl.TYPES[kind] for kind in spadl.PASSES])
    assert (table["xg"].is_not_null() == (table["type_name"] == "shot")).all()
    assert (table["xpass"].is_not_null() == passes).all()
    goals = table.filter(type_name="shot", result_name="success")
    assert goals["p_score_after", "p_concede_after"].unique().rows() == [(1, 0)]


def test_a_penalty(shipped, league):
    match = league[0]
    kinds = pl.when(action_id=30).then(spadl.TYPES.index("shot_penalty")).otherwise("type_id")
    table = Inspection(
        shipped, dataclasses.replace(match, actions=match.actions.with_columns(type_id=kinds))
    ).actions
    assert 0.7 < table["xg"][30] < 0.82


def test_football_sense(shipped):
    checks = football_sense(shipped, League(matches=4, seed=9))
    alone = pl.col("check") == "striker alone"  # the simulator's markers matter less than real ones
    assert checks.height >= 6 and checks.filter(~alone)["passed"].all(), checks
    assert checks.filter(alone)["median"].item() > 1


def test_the_surface_values_a_pass_into_the_box_over_one_backwards(shipped, league):
    match = inspect(shipped, league)
    action = match.actions.filter(pl.col("start_x").is_between(65, 85), type_name="pass")[
        "action_id"
    ][0]
    surface = match.surface(action)
    assert surface.value_if_complete[32, 17] > 2 * abs(surface.value_if_complete[12, 17])
    assert surface.p_complete.shape == (35, 34)


def test_replacing_a_player_changes_what_is_expected_of_him(demo_run):
    match = inspect(demo_run, UNSEEN)
    player = match.actions["player"][40]
    assert match.what_if(40, replace={player: player}).changes["change"].abs().max() < 1e-4
    changes = match.what_if(40, replace={player: "Fir GK"}).changes["change"].abs()
    assert changes[0] == pytest.approx(changes.max()) and changes[0] > 1e-4
