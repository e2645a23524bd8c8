"""The prediction table's contract, and the properties that make it trustworthy."""

import dataclasses
import json
import shutil

import numpy as np
import polars as pl
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same_forecasts, edited, forecasts, untrained

from pitchmamba.data import load, spadl
from pitchmamba.pipeline import location_grids, predict
from pitchmamba.pipeline.inference.answers import answers
from pitchmamba.pipeline.inference.places import CELL_M
from pitchmamba.pipeline.inference.table import match_table

EVENTS = "events_Simulated.json"


@pytest.fixture(scope="module")
def table(run, season):
    return predict(run, season)


def field(table, name):
    return table["candidates"].list.eval(pl.element().struct.field(name))


def test_many_choices_at_once_equal_one_in_each_frame(run, season, monkeypatch):
    monkeypatch.setattr("pitchmamba.models.heads._BLOCK", 50)
    options = answers(run, run.batch(season[0]))[0].opening.options
    head, rows = run.network.opening_heads.placement, torch.arange(len(options.anchor))
    chosen = rows % 23, rows % 13
    torch.testing.assert_close(
        head.many(options, rows, *chosen), head(options, *chosen)[0], atol=1e-4, rtol=0
    )


def test_columns_and_sums(table, season):
    promised = (
        "game_id action_id original_event_id period_id time_seconds team_id player_id start_x "
        "start_y split pred_type pred_end_x pred_end_y pass_end_x pass_end_y candidates p_keep "
        "p_lost p_unseen p_success p_score p_concede possession_id next_p_same_team "
        "next_player_id next_start_x next_start_y next_gap_s type_name result_name end_x end_y "
        "receiver_id"
    )
    assert set(promised.split()) <= set(table.columns)
    assert table.height == sum(info.actions for info in season.infos)
    assert (
        table.unique("game_id", maintain_order=True)["split"].to_list()
        == ["train"] * 7 + ["validation"] + ["test"] * 2
    )
    for prefix in ("p_type_", "next_p_type_"):
        np.testing.assert_allclose(
            table.select(prefix + name for name in spadl.TYPES).sum_horizontal(), 1, atol=1e-5
        )
    np.testing.assert_allclose(field(table, "p_pass").list.sum(), 1, atol=1e-5)
    np.testing.assert_allclose(
        field(table, "p").list.sum() + table["p_keep"] + table["p_lost"] + table["p_unseen"],
        1,
        atol=1e-5,
    )
    assert (table["candidates"].list.len() == 10).all()
    offered = table.with_columns(field(table, "player_id")).drop_nulls("receiver_id")
    assert (
        offered.select(pl.col("candidates").list.contains(pl.col("receiver_id")).mean()).item()
        > 0.99
    )
    assert np.isfinite(forecasts(table)).all()


@settings(max_examples=4)
@given(st.integers(1, 250), st.booleans())
def test_later_raw_events_change_nothing(run, folders, table, tmp_path_factory, kept, delete):
    def edit(events):
        first = [event for event in events if event["matchId"] == 20000]
        other = {
            "eventId": 10,
            "subEventId": 100,
            "tags": [{"id": 101}],
            "playerId": first[0]["playerId"],
            "teamId": first[0]["teamId"],
        }
        return first[:kept] + ([] if delete else [event | other for event in first[kept:]])

    folder = edited(folders["wyscout"], tmp_path_factory.mktemp("cut") / "data", EVENTS, edit)
    ids = [event["id"] for event in json.loads((folder / EVENTS).read_text())[:kept]]
    cut = predict(run, folder).filter(pl.col("original_event_id").is_in(ids))
    assert_same_forecasts(cut, table[: cut.height])
    assert cut["split"][0] == "train"


def test_batch_mates_and_padding_change_nothing(run, season, folders):
    """The other match has anonymous frames, and is padded to more nodes."""
    featuriser = run.featuriser
    ours = featuriser.prepare(season[0]).periods()
    mates = featuriser.prepare(load(folders["statsbomb"])[0])._replace(nodes=30).periods()
    alone, mixed = (
        answers(run, featuriser.batch(ours)),
        answers(run, featuriser.batch([mates[0], *ours, mates[1]])),
    )
    rows = slice(mates[0].stop, mates[0].stop + season.infos[0].actions)
    for question, name in (
        (0, "type"),
        (0, "pass_receiver"),
        (0, "result"),
        (1, "type"),
        (1, "gap"),
    ):
        torch.testing.assert_close(
            getattr(mixed[question], name)[rows], getattr(alone[question], name), atol=1e-5, rtol=0
        )


def test_renumbering_players_permutes_the_receiver_scores(season):
    run, match = untrained(), season[0]
    ids = match.players["player_id"].to_list()
    new = dict(zip(ids, np.random.default_rng(0).permutation(ids).tolist(), strict=True))
    renumbered = dataclasses.replace(
        match,
        actions=match.actions.with_columns(pl.col("player_id", "receiver_id").replace(new)),
        players=match.players.with_columns(pl.col("player_id").replace(new)).sort("player_id"),
        changes=match.changes.with_columns(pl.col("player_in", "player_out").replace(new)),
    )
    before, after = (
        match_table(run, m, run.batch(m))
        .select("action_id", "candidates")
        .explode("candidates")
        .unnest("candidates")
        for m in (match, renumbered)
    )
    pairs = before.with_columns(pl.col("player_id").replace(new)).join(
        after, on=["action_id", "player_id"]
    )
    assert pairs.height == before.height
    np.testing.assert_allclose(pairs["p_pass"], pairs["p_pass_right"], atol=1e-5)


def test_a_moved_run_predicts_the_same(run, season, table, tmp_path):
    moved = shutil.copytree(run.folder, tmp_path / "elsewhere")
    assert {path.name for path in moved.iterdir()} == {
        "weights.safetensors",
        "run.json",
        "metrics.json",
        "report.html",
    }
    assert predict(moved, season).equals(table)


def test_points_have_nearly_the_least_expected_distance_on_the_grid(demo_run, league):
    grid, table = (
        location_grids(demo_run, league[0], "pass_end"),
        predict(demo_run, league)[: league.infos[0].actions],
    )
    np.testing.assert_allclose(grid.sum((1, 2)), 1, atol=1e-4)
    centres = (np.stack(np.indices(grid.shape[1:]), -1).reshape(-1, 2) + 0.5) * CELL_M
    cells, points = grid.reshape(len(grid), -1), table.select("pass_end_x", "pass_end_y").to_numpy()
    ours = (cells * np.linalg.norm(centres - points[:, None], axis=-1)).sum(1)
    best = (cells @ np.linalg.norm(centres - centres[:, None], axis=-1)).min(1)
    assert (ours - best).mean() < 0.08


def test_conformal_sets_cover_their_level_on_the_matches_that_fitted_them(run, season):
    table = predict(run, run.split.select(season, "validation"), level=0.8).filter(
        pl.col("type_name").is_in(["pass", "cross"])
    )
    received = (
        table.select("receiver_id", "candidates")
        .explode("candidates")
        .unnest("candidates")
        .filter(pl.col("receiver_id") == pl.col("player_id"))
    )
    cell = (pl.col("end_x") + 1e-4) // 3 * 34 + ((pl.col("end_y") + 1e-4) // 2).clip(0, 33)
    assert received["in_set"].mean() == pytest.approx(0.8, abs=0.02)
    assert table.select(
        pl.col("pass_end_region").list.contains(cell.cast(pl.Int16)).mean()
    ).item() == pytest.approx(0.8, abs=0.02)


def test_the_model_learns_what_is_there_and_nothing_that_is_not(demo_run):
    """On the simulated league, it must come near the true probabilities but cannot beat them."""
    from pitchmamba.data.simulator import League

    unseen = League(matches=5, seed=9)
    table, truth = predict(demo_run, unseen), unseen.truth()
    kinds = table["type_name"].replace_strict(spadl.TYPES, range(23)).to_numpy()

    def losses(forecast):
        chances = forecast.select(f"p_type_{name}" for name in spadl.TYPES).to_numpy()[
            np.arange(len(kinds)), kinds
        ]
        options = (
            forecast.select("candidates", receiver=table["receiver_id"])
            .explode("candidates")
            .unnest("candidates")
        )
        return np.array(
            [
                -np.log(chances).mean(),
                -options.filter(pl.col("player_id") == pl.col("receiver"))["p_pass"].log().mean(),
            ]
        )

    shares = np.bincount(kinds) / len(kinds)
    blind = np.array([-np.log(shares[kinds]).mean(), np.log(10)])
    learned = (blind - losses(table)) / (blind - losses(truth))
    assert (learned > 0.75).all()
    assert (learned < 1).all()
