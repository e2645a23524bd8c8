"""Graphs small enough to check by eye."""

import numpy as np
import polars as pl
import pytest
import torch
from support import untrained

from pitchmamba.data import spadl
from pitchmamba.data.build import build_match, with_positions
from pitchmamba.data.match import MatchInfo
from pitchmamba.models.inputs import CANDIDATE, KEPT, LOST, UNSEEN, unpacked
from pitchmamba.pipeline import feature, symmetric, to_pyg
from pitchmamba.pipeline.features import records
from pitchmamba.pipeline.training.loader import Periods


def match_of(*actions):
    """Each action is (team, player, type, result), and all go from (50, 34) to (70, 34)."""
    rows = [
        (
            1,
            3.0 * i,
            team,
            player,
            50.0,
            34.0,
            70.0,
            34.0,
            spadl.TYPES.index(kind),
            spadl.RESULTS.index(result),
            0,
        )
        for i, (team, player, kind, result) in enumerate(actions)
    ]
    table = pl.DataFrame(
        rows,
        [
            "period_id",
            "time_seconds",
            "team_id",
            "player_id",
            *spadl.PLACES,
            "type_id",
            "result_id",
            "bodypart_id",
        ],
        orient="row",
    )
    return build_match(MatchInfo("test", "1", "H", "A", "memory"), table)


STORY = match_of(
    ("H", "a", "pass", "success"),
    ("H", "b", "pass", "success"),
    ("H", "a", "dribble", "success"),
    ("H", "a", "pass", "fail"),
    ("A", "x", "tackle", "fail"),
    ("H", "b", "shot", "success"),
    ("A", "x", "pass", "fail"),
    ("H", "a", "interception", "success"),
    ("H", "a", "pass", "success"),
)


def test_labels_possessions_and_score():
    batch = untrained().batch(STORY)
    # Nobody has seen b when the first pass is played, and the last action has no successor.
    assert batch.choices["receiver"].tolist() == [
        UNSEEN,
        CANDIDATE,
        KEPT,
        LOST,
        LOST,
        LOST,
        LOST,
        KEPT,
        -1,
    ]
    assert batch.graphs.notes["possession"].tolist() == [0, 0, 0, 0, 0, 0, 1, 1, 2]
    assert batch.graphs.events["lead"].tolist() == [0] * 6 + [-0.5, 0.5, 0.5]
    assert batch.choices["value"][:, 0].tolist() == [1, 1, 1, 1, 0, 1, 0, 0, 0]
    assert batch.choices["value"][4].tolist() == [0, 1]


def test_a_pass_joins_the_network_only_once_it_has_arrived():
    nodes = untrained().batch(STORY).graphs.nodes
    one = np.float32(1 / 1.5)
    assert nodes["passes_to_carrier"][:3, 1].tolist() == [0, one, one]
    assert nodes["passes_from_carrier"][:3, 1].tolist() == [0, 0, one]


def test_lanes_pressure_and_influence():
    seen = [("teammate", 70, 34), ("teammate", 50, 55), ("opponent", 60, 35), ("opponent", 72, 30)]
    frame = pl.DataFrame(seen, ["kind", "x", "y"], orient="row").with_columns(action_id=0)
    graphs = untrained().batch(with_positions(STORY, frame)).graphs
    nodes = graphs.nodes[0]
    assert graphs.spots["kind"][0, :6].tolist() == [records.ACTOR, 1, 1, 2, 2, records.BALL]
    assert (nodes["lane_openness"][1:3] + 1) / 2 == pytest.approx([1 - np.exp(-1 / 8), 1], abs=1e-4)
    assert nodes["pressure"][1] == pytest.approx(2 * np.exp(-np.hypot(2, 4) / 4))
    # The carrier leads to his presser and then the open option; the option leads to his marker.
    assert graphs.neighbours[0, 0, 1:].tolist() == [3, 2, 1]
    assert graphs.neighbours[0, 1, :2].tolist() == [0, 4]


def two_frames(first, second):
    """The nodes of the second action, three seconds after the first."""
    rows = [(i, *seen) for i, frame in enumerate((first, second)) for seen in frame]
    frames = pl.DataFrame(rows, ["action_id", "kind", "x", "y"], orient="row")
    return untrained().batch(with_positions(STORY, frames)).graphs.nodes[1]


def test_a_line_that_shifts_is_followed_player_by_player():
    """Each has run 8 m, and so stands nearer to where his neighbour was than to where he was."""
    line = [
        (kind, 30 + 13 * i, y) for kind, y in (("teammate", 15), ("opponent", 55)) for i in range(4)
    ]
    nodes = two_frames(line, [(kind, x + 8, y) for kind, x, y in line])[1:9]
    assert (nodes["vx"] < 0).sum() == 6
    assert nodes["run_x"] * 3 * 3.3 == pytest.approx([8] * 8, abs=1.5)
    assert (nodes["followed"] > 0.9).all()
    np.testing.assert_allclose(nodes["runs_along"][:, 0], nodes["run_x"] * nodes["cos"], atol=0.02)


def test_the_last_passer_is_recognised_and_a_newcomer_is_not_followed():
    first = [("actor", 50, 34), ("teammate", 30, 34)]
    second = [("actor", 50, 34), ("teammate", 55, 38), ("teammate", 30, 34), ("teammate", 99, 2)]
    nodes = two_frames(first, second)[1:4]
    assert (nodes["had_ball"] > 1).tolist() == [True, False, False]
    assert (nodes["followed"] > 0.5).tolist() == [True, True, False]


def test_tokens_run_far_to_near_along_edges(league):
    frames = (
        untrained("model.frame.m=2", "model.frame.s=2", "model.frame.M=1").batch(league[0]).frames
    )
    members, steps = (
        unpacked(frames.members, frames.neighbours.shape[1]),
        (frames.walks >= 0).sum((3, 4)),
    )
    assert members.shape[1:3] == (13, 5)
    assert (steps == torch.tensor([2, 2, 1, 1, 0])).all()
    assert (members.sum(-1) <= steps + 1).all()
    assert members.diagonal(0, 1, 3).all()
    assert (
        members[:, :, 2].long().take_along_dim(frames.neighbours[:, :13].long(), 2).sum(-1) == 1
    ).all()


def test_mirroring_reflects_every_place(league):
    featuriser = untrained().featuriser
    stretch = featuriser.prepare(league[0]).periods()[0]
    plain, mirrored = (featuriser.batch([stretch._replace(mirrored=m)]) for m in (False, True))
    np.testing.assert_allclose(
        mirrored.choices["end"][:, 1], 68 - plain.choices["end"][:, 1], atol=1e-4
    )
    for name, sign in {
        "dy": -1,
        "dx": 1,
        "lane_openness": 1,
        "received_dy": -1,
        "across": -1,
    }.items():
        np.testing.assert_allclose(
            mirrored.graphs.nodes[name][1:], sign * plain.graphs.nodes[name][1:], atol=1e-3
        )
    assert mirrored.choices["receiver"][1:].equal(plain.choices["receiver"][1:])


def test_training_mirrors_only_features_that_are_symmetric(league):
    @feature
    def on_the_left(match):
        return pl.col("start_y") > 34

    @feature
    @symmetric
    def in_our_half(match):
        return pl.col("start_x") < 52.5

    def mirrors(*names):
        run = untrained(f"graph.features=[{','.join(names)}]", "trainer.mirror=1")
        (batch,) = Periods(league, run.featuriser, 1, run.config.trainer).batches([0])
        return bool(batch.frames.mirrored.any())

    assert mirrors("in_our_half")
    assert not mirrors("in_our_half", "on_the_left")


def test_a_substitute_takes_the_place_of_the_player_he_replaces(season):
    match = season[0]
    at, leaves, enters = match.changes.select("action_id", "player_out", "player_in").row(0)
    players = match.players["player_id"].to_numpy()[
        untrained().batch(match).graphs.spots["player"][at - 1 : at + 1, :22]
    ]
    assert [(leaves in row, enters in row) for row in players] == [(True, False), (False, True)]


def test_to_pyg(league):
    graphs = to_pyg(league[0])
    assert len(graphs) == league.infos[0].actions
    assert graphs[5].validate()
    assert (graphs[5].num_nodes, graphs[5].num_edges) == (23, 92)
