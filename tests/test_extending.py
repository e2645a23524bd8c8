"""Features, targets, encoders and rivals from a user's own module, and what the audit makes of them."""

import itertools
import json

import numpy as np
import polars as pl
import pytest
import torch
from support import QUICK, assert_same_forecasts, live_table, untrained

from pitchmamba import (
    Live,
    PitchMambaError,
    audit,
    encoder,
    evaluate,
    feature,
    inspect,
    load_run,
    player_feature,
    predict,
    replay,
    symmetric,
    target,
    to_pyg,
    train,
)
from pitchmamba.data import spadl
from pitchmamba.data.simulator import League, simulate
from pitchmamba.pipeline.features.heads import TARGETS
from pitchmamba.pipeline.inference.table import write_tables


@player_feature
@symmetric
def by_a_touchline(match, players):
    return (pl.col("y") - 34).abs() > 24


@player_feature
@symmetric
def touches_so_far(match, players):
    touches = match.actions.select(
        "action_id", "player_id", n=pl.int_range(1, pl.len() + 1).over("player_id")
    )
    return (
        players.join_asof(
            touches,
            on="action_id",
            by="player_id",
            allow_exact_matches=False,
            check_sortedness=False,
        )["n"]
        / 20
    )


@feature
@symmetric
def own_half(match):
    return pl.col("start_x") < 52.5


@target
@symmetric
def goes_forward(match):
    return pl.col("end_x") > pl.col("start_x")


@target(moment="end", classes=["back", "middle", "front"])
def next_third(match):
    return (pl.col("start_x").shift(-1) // 35).clip(0, 2)


@target(number=True)
def gain(match):
    return (pl.col("end_x") - pl.col("start_x")) / 20


@encoder
def sage(width, edge_features):
    from torch_geometric.nn import SAGEConv

    return SAGEConv(width, width)


@pytest.fixture(scope="module")
def extended(folders, tmp_path_factory):
    own = [
        "graph.features=[by_a_touchline,own_half,touches_so_far]",
        "model.targets=[goes_forward,next_third,gain]",
        "trainer.loss.target_gain=1",
        "model.frame.encoder=sage",
        "trainer.max_epochs=5",
    ]
    return train(folders["wyscout"], tmp_path_factory.mktemp("runs") / "own", [*QUICK, *own])


def test_targets_are_learned_scored_and_predicted_without_their_code(extended, season, monkeypatch):
    tasks = json.loads((extended.folder / "metrics.json").read_text())["tasks"]
    for name, figure in (("goes_forward", "nll"), ("next_third", "nll"), ("gain", "squared_error")):
        scores = tasks[f"target_{name}"]
        assert scores["model"][figure]["mean"] < scores["frequency"][figure]["mean"]
    monkeypatch.setattr(TARGETS, "items", {})
    table = predict(extended.folder, season.subset(season.entries[-1:]))
    np.testing.assert_allclose(
        table.select("^p_target_next_third_.*$").sum_horizontal(), 1, atol=1e-5
    )
    assert np.corrcoef(table["p_target_goes_forward"], table["pred_target_gain"])[0, 1] > 0.5


@pytest.mark.parametrize("layout", ["wyscout", "statsbomb"])
def test_they_pass_the_audit_and_serve_live_feeds_and_what_ifs(extended, folders, layout):
    assert audit(extended, folders[layout], matches=1, moments=2).findings == []
    match = inspect(extended, folders[layout])
    live = live_table(Live(extended), itertools.islice(replay(match.match), 40))
    table = predict(extended, folders[layout]).filter(game_id=live["game_id"][0])[: live.height]
    assert_same_forecasts(live.select(c for c in table.columns if c in live.columns), table)
    assert match.at(30).against(match.what_if(30))["change"].abs().max() < 1e-4
    assert match.roll(30, 3, 2).height == 6


def test_weights_follow_their_features_names(extended, folders, tmp_path):
    settings = [
        f"init={extended.folder}",
        "graph.features=[touches_so_far]",
        "model.targets=[gain]",
    ]
    frozen = ["trainer.fine_tuning_rate=1e-12", "trainer.max_epochs=1"]
    tuned = train(
        League(10, 1, seed=6), tmp_path / "run", [*QUICK, *settings, *frozen], report=False
    )
    torch.testing.assert_close(
        tuned.network.node_input.weight[:, -1], extended.network.node_input.weight[:, -1]
    )
    assert tuned.network.node_input.in_features == extended.network.node_input.in_features - 1
    described = json.loads((tuned.folder / "run.json").read_text())
    described["declared"]["features"]["event"][0] = "moon_phase"
    (tuned.folder / "run.json").write_text(json.dumps(described))
    with pytest.raises(PitchMambaError, match="event feature moon_phase"):
        predict(load_run(tuned.folder), folders["spadl"])


@player_feature
def receives(match, players):
    return players["player_id"] == match.actions["receiver_id"].gather(players["action_id"])


@player_feature
def was_at(match, players):
    return pl.col("x").shift().over("player_id") / 50


@encoder
def normed_over_the_batch(width, edge_features):
    from torch_geometric.nn import GIN

    return GIN(width, width, 2, norm="batch_norm")


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("graph.features=[receives]", "node feature receives changes"),
        ("graph.features=[was_at]", "was_at reads other actions"),
        ("model.frame.encoder=normed_over_the_batch", "a gradient flows"),
    ],
)
def test_a_leak_is_caught_and_named(folders, override, words):
    result = audit(untrained(override), folders["wyscout"], matches=1)
    assert any(words in finding for finding in result.findings), result


def test_a_target_outside_its_range_is_refused(folders, tmp_path):
    @target
    def metres(match):
        return pl.col("start_x")

    with pytest.raises(PitchMambaError, match=r"metres: gave 52.5.*number=True"):
        train(folders["wyscout"], tmp_path / "run", [*QUICK, "model.targets=[metres]"])


def test_to_pyg_carries_every_label_and_the_names(extended, season):
    match = season[0]
    row = match.actions["receiver_id"].is_not_null().arg_max()
    graph = to_pyg(match, extended.featuriser)[row]
    assert (len(graph.x_names), graph.x_names[-1]) == (graph.x.shape[1], "own:touches_so_far")
    assert graph.x[graph.y_receiver_node, graph.x_names.index("kind[1]")] == 1
    assert graph.y_end[0].tolist() == pytest.approx(match.actions["end_x", "end_y"].row(row))
    assert {"y_result", "y_next_type", "y_value", "y_target_gain"} <= set(graph.keys())


@pytest.mark.parametrize("form", ["polars", "pandas", "csv", "frames"])
def test_our_own_table_as_a_rival_gains_nothing(run, folders, tmp_path, form):
    data = (
        simulate(tmp_path / "new", 2, 3, 7, "statsbomb") if form == "frames" else folders["wyscout"]
    )
    table = (
        predict(run, data)
        .with_columns(pl.col("candidates").list.reverse())
        .sample(fraction=1, shuffle=True, seed=0)
    )
    write_tables([table], tmp_path / "mine.csv")
    given = {"pandas": table.to_pandas(), "csv": tmp_path / "mine.csv"}.get(form, table)
    tasks = evaluate(run, data, compare={"mine": given}, audit=False, out=tmp_path)["tasks"]
    for task in ("type", "receiver", "pass_end", "next_type", "score"):
        assert tasks[task]["mine"]["model_gain"]["mean"] == pytest.approx(0, abs=1e-4)
        assert tasks[task]["mine"]["model_gain"]["rows"] > 50


def test_a_rival_is_scored_on_the_tasks_that_it_has_and_must_have_every_row(run, season, tmp_path):
    table = predict(run, season.subset(season.entries[-1:]))
    blind = table.select(
        "game_id", "action_id", *(pl.lit(1 / 23).alias(f"p_type_{t}") for t in spadl.TYPES)
    )
    result = evaluate(run, compare={"blind": blind}, audit=False, out=tmp_path)
    assert result["tasks"]["type"]["blind"]["nll"]["mean"] == pytest.approx(np.log(23))
    assert (len(result["data"]["matches"]), "blind" in result["tasks"]["receiver"]) == (1, False)
    for damaged, cause in (
        (blind[1:], "action 0 has no type"),
        (blind.drop("p_type_pass"), "sum to 1"),
    ):
        with pytest.raises(PitchMambaError, match=cause):
            evaluate(run, compare={"blind": damaged}, audit=False, out=tmp_path)
