"""Possessions, pictures, explanations, what-ifs, rollouts and ratings."""

import dataclasses

import numpy as np
import polars as pl
import pytest
from PIL import Image
from support import SAMPLES

from pitchmamba.data import PitchMambaError
from pitchmamba.data.simulator import League
from pitchmamba.pipeline import (
    Inspection,
    compare_rollouts,
    diagnose,
    inspect,
)
from pitchmamba.pipeline.cli import main

UNSEEN = League(matches=1, seed=9)


@pytest.fixture(scope="module")
def match(demo_run):
    return inspect(demo_run, UNSEEN)


@pytest.fixture(scope="module", params=["named", "wyscout", "statsbomb"])
def any_match(request, match, shipped, folders):
    """With observed, estimated and anonymous players."""
    return match if request.param == "named" else inspect(shipped, folders[request.param])


def test_possessions_cover_the_match_and_filter(match):
    everything, actions = match.possessions(), match.actions
    assert everything["actions"].sum() == actions.height
    assert everything["possession"].diff().drop_nulls().min() == 1
    assert (
        match.possessions(ending="goal").height
        == actions.filter(type_name="shot", result_name="success").height
        > 0
    )
    holds = (pl.col("result_name") == "success") | (pl.col("type_name") == "shot")
    owners = actions.filter(holds).join(everything, on="possession")
    assert (owners["team"] == owners["team_right"]).all()
    found = match.possessions(
        team="alder (simulated)",
        player=109,
        minutes=(0, 20),
        zone="defensive",
        min_value=-1,
        min_surprise=1,
    )
    assert 0 < found.height < everything.height / 4
    assert all("Alder RW" in row["players"] and row["minute"] <= 20 for row in found.to_dicts())


@pytest.mark.parametrize(
    ("call", "nearest"),
    [
        (lambda m: m.possessions(player="Aldr RW"), "are 109 .Alder RW"),
        (lambda m: m.possessions(team="birsh"), "are 2 .Birch"),
        (lambda m: m.possessions(ending="shots"), "are shot"),
        (lambda m: m.possession(-2), r"are 0 \("),
        (lambda m: m.at(-1), "are 0, 1"),
        (lambda m: m.what_if(5, remove=["Birch GKs"]), "are 201 .Birch GK"),
        (lambda m: m.what_if(5, type="shoot"), "are shot"),
        (lambda m: inspect(m.reading.run, UNSEEN, 100001), "are 100000 .Alder"),
    ],
)
def test_an_unknown_name_lists_the_nearest(match, call, nearest):
    with pytest.raises(PitchMambaError, match=nearest):
        call(match)


def test_a_what_if_without_changes_is_the_prediction(any_match):
    changed = any_match.match.changes["action_id"].to_list()
    for action in (
        0,
        7,
        any_match.actions.filter(period_id=2)["action_id"][0],
        *changed[:1],
        any_match.actions.height - 1,
    ):
        real = any_match.at(action)
        assert real.against(any_match.what_if(action))["change"].abs().max() < 1e-4
        assert real.types["pass"] == pytest.approx(any_match.actions["p_type_pass"][action])


def test_what_ifs_change_what_they_say(any_match):
    real = any_match.at(40)
    mate, rival = (real.players.filter(kind=kind)["name"][0] for kind in ("team-mate", "opponent"))
    moved = any_match.what_if(40, move={mate: (90, 60), rival: (20, 10)})
    for name, place in ((mate, (90, 60)), (rival, (20, 10))):
        assert moved.players.filter(name=name).select("x", "y").row(0) == pytest.approx(
            place, abs=1e-3
        )
    assert set(any_match.what_if(40, remove=mate).players["name"]) == set(real.players["name"]) - {
        mate
    }
    assert any_match.what_if(40, type="shot").types["shot"] == 1
    assert (
        real.against(any_match.what_if(40, lead=real.happened["lead"]))["change"].abs().max() < 1e-4
    )
    assert real.against(any_match.what_if(40, lead=-3))["change"].abs().max() > 1e-4
    assert any_match.explain(40).order[0] == real.players["name"][0]


def test_explanations_find_the_true_cause_far_more_often_than_chance(match):
    """The simulator favours the player who began the move, and shuns a lane with a defender in it."""
    game, by_memory, by_lane = next(UNSEEN.games()), [], []
    for number, action in enumerate(game.actions):
        ids = game.player_ids(action)
        if action.remembered is not None and number > 20 and len(by_memory) < 30:
            found = match.explain(number, of=ids[game.actions[action.remembered].actor]).earlier
            by_memory.append(found.sort("effect")["action_id"][-1] == action.remembered)
        rivals = np.arange(11) + 11 * (1 - action.team)
        lane = action.places[mate := action.p_pass.argsort()[-3]] - action.start
        offsets = action.places[rivals] - action.start
        gaps = np.linalg.norm(
            offsets - (offsets @ lane / (lane @ lane)).clip(0.15, 1)[:, None] * lane, axis=1
        )
        if np.sort(gaps)[0] < 2 < 5 < np.sort(gaps)[1] and len(by_lane) < 15:
            found = match.explain(number, of=ids[mate]).players.filter(kind="opponent")
            by_lane.append(found.sort("effect")["player_id"][0] == str(ids[rivals[gaps.argmin()]]))
    print(f"memory {np.mean(by_memory):.2f}, lane {np.mean(by_lane):.2f}")
    assert np.mean(by_memory) > 2.5 / 10  # chance is one in ten actions
    assert np.mean(by_lane) > 7 / 11  # and one in eleven opponents


def test_rollouts_are_seeded_and_follow_the_prediction(any_match):
    rolled = any_match.roll(30, 600, 3, seed=1)
    assert rolled.equals(any_match.roll(30, 600, 3, seed=1))
    first, real = rolled.filter(step=0), any_match.actions.row(30, named=True)
    assert first["start_x"].unique().to_list() == [real["start_x"]]
    assert (first["type_name"] == "pass").mean() == pytest.approx(real["p_type_pass"], abs=0.07)
    assert (first["result_name"] == "success").mean() == pytest.approx(real["p_success"], abs=0.12)
    assert rolled.select(pl.col("time_seconds").diff().over("rollout").min()).item() >= 0


def test_sampled_possessions_are_like_those_of_a_real_match():
    table = compare_rollouts("pretrained", SAMPLES / "wyscout_events_v2.json", each=4, steps=20)
    ratios = dict(table.select("figure", "ratio").rows())
    assert [ratios["mean length"], ratios["share of pass"]] == pytest.approx([1, 1], abs=0.2)
    assert 0.5 < ratios["shot rate"] < 1.5  # the match has only 33 shots


def test_misses_are_all_accounted_for(demo_run, match):
    causes = dict(diagnose(demo_run, UNSEEN).select("cause", "passes").rows())
    passes = match.actions.filter(
        pl.col("type_name").is_in(["pass", "cross"]), pl.col("receiver_id").is_not_null()
    )
    assert sum(causes.values()) == passes.height
    assert causes["hit"] == sum(
        max(r["candidates"], key=lambda c: c["p_pass"])["player_id"] == r["receiver_id"]
        for r in passes.to_dicts()
    )


def test_logging_errors_and_missing_values(demo_run, match):
    true = match.match
    row = true.actions.filter(
        pl.col("start_x") < 30,
        pl.col("action_id") > 50,
        pl.col("receiver_id").is_not_null(),
        type_id=0,
    )["action_id"]
    damaged = true.actions.with_columns(
        type_id=pl.when(action_id=row[0])
        .then(11)
        .when(action_id=row[1])
        .then(20)
        .otherwise("type_id"),
        receiver_id=pl.when(pl.col("action_id") % 2 == 0).then("receiver_id"),
    )
    found = Inspection(demo_run, dataclasses.replace(true, actions=damaged)).actions
    assert found["suspect"][row[0]] and found["suspect"].mean() < 0.02
    assert found["likely_type"].drop_nulls().to_list() == [found["pred_type"][row[1]]]
    assert (found["likely_receiver_id"] == match.actions["receiver_id"]).mean() > 0.9


def test_exports(run, folders, tmp_path):
    possession = inspect(run, folders["wyscout"]).possessions().filter(actions=3)["possession"][0]
    for name in ("move.gif", "move.png"):
        assert (
            main(
                [
                    "inspect",
                    str(run.folder),
                    str(folders["wyscout"]),
                    "--possession",
                    str(possession),
                    "--out",
                    str(tmp_path / name),
                ]
            )
            == 0
        )
    assert Image.open(tmp_path / "move.gif").n_frames == 3
    assert Image.open(tmp_path / "move.png").width > 2000
