"""The audit passes on clean pipelines, and each planted leak makes it fail."""

import copy
import dataclasses
import re

import numpy as np
import polars as pl
import pytest
from support import SAMPLES, edited

from pitchmamba.data import build, spadl
from pitchmamba.data.action_sets import ActionSet
from pitchmamba.data.feed import Cut
from pitchmamba.data.providers import wyscout_actions
from pitchmamba.data.sense import direction, line_ups
from pitchmamba.data.tracking import join as tracking
from pitchmamba.data.tracking import motion
from pitchmamba.models.temporal import Temporal
from pitchmamba.pipeline import audit, feature
from pitchmamba.pipeline.audits import cuts
from pitchmamba.pipeline.cli import main
from pitchmamba.pipeline.features.featuriser import Featuriser
from pitchmamba.pipeline.features.vocabulary import Vocabulary
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.run.split import Split


def after(monkeypatch, owner, name, change):
    """Pass a function's result, and then its arguments, through ``change``."""
    original = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: change(original(*args), *args))


def assert_caught(result, *words):
    assert any(all(word in finding for word in words) for finding in result.findings), str(result)


@pytest.mark.parametrize("layout", ["wyscout", "statsbomb", "spadl"])
def test_a_clean_pipeline_passes(run, shipped, folders, layout):
    result = audit(run if layout == "wyscout" else shipped, folders[layout], matches=2, moments=4)
    assert (result.findings, result.flags) == ([], [])


def test_real_feeds_pass(shipped, real_data):
    final = real_data("statsbomb-wc2022") / "events" / "3869685.json"
    assert audit(shipped, [SAMPLES / "wyscout_events_v2.json", final], moments=2).findings == []


def pass_end_in_an_edge(patch):
    def leak(built, *_):
        built.frames.edges.numpy()[:, 0, 0, 1] = np.nan_to_num(built.labels["end"][:, 0])
        return built

    after(patch, Featuriser, "batch", leak)
    return "edge feature cos"


def whole_match_pass_network(patch):
    def leak(prepared, *_):
        passes = prepared.labels["receiver"] >= 0
        np.add.at(
            prepared.state.match["passes"][0],
            (prepared.messages.openings["player"][passes], prepared.labels["receiver"][passes]),
            1,
        )
        return prepared

    after(patch, Featuriser, "prepare", leak)
    return "node feature"


def inserted_dribbles(patch):
    def leak(result, _):
        dribbles = result[0][10::20].with_columns(
            type_id=pl.lit(spadl.TYPES.index("dribble"), pl.Int64),
            original_event_id=pl.lit(None, pl.String),
        )
        return pl.concat([result[0], dribbles], how="vertical_relaxed"), *result[1:]

    after(patch, wyscout_actions, "to_actions", leak)
    return "inserted"


def derived_receiver_in_the_second_question(patch):
    after(
        patch,
        build,
        "_split_by_moment",
        lambda actions, *_: actions.with_columns(recipient_id="receiver_id"),
    )
    return "has_recipient"


def clearance_end_from_the_next_action(patch):
    after(
        patch, ActionSet, "as_it_ends", lambda known, _, kind, result, end: known._replace(end=end)
    )
    return "outcome feature"


def offside_from_the_next_event(patch):
    def leak(known, _, kind, result, end):
        return known._replace(result=np.where(result == spadl.OFFSIDE, result, known.result))

    offside = (
        pl.when(pl.col("result_id") == spadl.OFFSIDE).then("result_id").otherwise("known_result_id")
    )
    after(
        patch,
        build,
        "_split_by_moment",
        lambda actions, *_: actions.with_columns(known_result_id=offside),
    )
    after(patch, ActionSet, "as_it_ends", leak)
    return "outcome feature result"


def substitutions_ahead_of_time(patch):
    after(
        patch,
        line_ups,
        "placed_changes",
        lambda changes, *_: changes.with_columns((pl.col("action_id") - 30).clip(0)),
    )
    return "changes when the feed is cut"


def scan_in_both_directions_over_time(patch):
    forward = Temporal.forward
    patch.setattr(
        Temporal,
        "forward",
        lambda self, x, *clock: forward(self, x, *clock) + forward(self, x.flip(0), *clock).flip(0),
    )
    return "prediction"


def batch_statistics_in_training_only(patch):
    after(patch, Temporal, "forward", lambda x, self, *_: x - x.mean(0) if self.training else x)
    return "gradient"


@pytest.mark.parametrize(
    "plant",
    [
        pass_end_in_an_edge,
        whole_match_pass_network,
        inserted_dribbles,
        derived_receiver_in_the_second_question,
        clearance_end_from_the_next_action,
        offside_from_the_next_event,
        substitutions_ahead_of_time,
        scan_in_both_directions_over_time,
        batch_statistics_in_training_only,
    ],
)
def test_a_leak_in_the_pipeline_is_caught(plant, run, empty_cache, monkeypatch):
    named = plant(monkeypatch)
    result = audit(run, matches=3)
    assert_caught(result, named)
    assert re.match(r"Match \d+, action \d+: ", result.findings[0])


def test_a_direction_that_later_events_decide_is_caught(run, empty_cache, monkeypatch):
    def by_the_last_sign(signs, prior):
        return np.append(prior, signs[signs != 0])[-1] * (-1) ** len(signs), np.zeros(
            len(signs), bool
        )

    monkeypatch.setattr(direction, "_settled", by_the_last_sign)
    monkeypatch.setattr(direction, "direction_doubts", lambda *_: [])
    assert_caught(audit(run, SAMPLES / "datafactory_events.json"), "opening changes")


def centred_smoothing(patch):
    def smooth(seconds, places, now):
        return (places[np.minimum(now + 3, len(seconds) - 1)] - places[now - 7]) / 0.4

    patch.setattr(motion, "velocities", smooth)
    return "node feature"


def a_frame_within_the_lead(patch):
    after(
        patch,
        tracking,
        "last_frame",
        lambda f, seconds, *_: np.minimum(f + 3 * (f >= 0), len(seconds) - 1),
    )
    return "feature"


def the_ball_in_flight(patch):
    after(
        patch, tracking, "find_touches", lambda f, seconds, *_: np.minimum(f + 25, len(seconds) - 1)
    )
    after(patch, motion, "has_left", lambda left, *_: left & False)
    return "ball has already left"


@pytest.mark.parametrize("plant", [centred_smoothing, a_frame_within_the_lead, the_ball_in_flight])
def test_a_leak_in_tracking_is_caught(plant, shipped, folders, empty_cache, monkeypatch):
    named = plant(monkeypatch)
    assert_caught(audit(shipped, folders["tracking"], moments=2), named)


def test_a_shots_freeze_frame_may_reach_its_xg_and_not_its_type(shipped, real_data, monkeypatch):
    final = real_data("statsbomb-wc2022") / "events" / "3869685.json"
    shots = lambda match, *_: [Cut.at(match, match.shot_frames["action_id"][0], False)]  # noqa: E731
    monkeypatch.setattr(cuts, "sample_moments", shots)
    assert audit(shipped, final).findings == []

    def leak(built, *_):
        return built._replace(frames=built.frames._replace(shots=built.endings.shots))

    after(monkeypatch, Featuriser, "batch", leak)
    assert_caught(audit(shipped, final), "shot feature")


def test_an_xpass_that_reads_the_result_is_caught(run, monkeypatch):
    def leak(endings, _, graphs):
        endings.landing.numpy()[:, 0] = graphs.endings["result"][:, spadl.SUCCESS]
        return endings

    after(monkeypatch, Featuriser, "endings", leak)
    assert_caught(audit(run, matches=1, moments=1), "xpass reads the action's own result")


@feature
def final_score(match):
    return (pl.col("type_id").is_in(spadl.SHOTS) & (pl.col("result_id") == spadl.SUCCESS)).sum()


@feature
def own_type(match):
    return match.actions["type_id"].to_numpy() / 10


@feature
def time_to_next_action(match):
    return pl.col("time_seconds").shift(-1) - pl.col("time_seconds")


@feature
def shots_so_far(match):
    return pl.col("type_id").is_in(spadl.SHOTS).cum_sum().shift(1) / 10


def with_feature(run, name):
    config = dataclasses.replace(
        run.config, graph=dataclasses.replace(run.config.graph, features=[name])
    )
    blank = Run.untrained(config, run.vocabulary)
    return dataclasses.replace(
        run, config=config, featuriser=blank.featuriser, network=blank.network
    )


@pytest.mark.parametrize("name", ["final_score", "own_type", "time_to_next_action"])
def test_a_leak_in_a_users_feature_is_caught_and_named(name, run):
    result = audit(with_feature(run, name), matches=2)
    assert_caught(result, f"event feature {name}")
    assert any(f"{name} alone" in flag for flag in result.flags) or name != "own_type"


def test_a_clean_feature_passes(run):
    assert audit(with_feature(run, "shots_so_far"), matches=2).passed


def test_fitting_on_held_out_matches_is_caught(run, season):
    everyone = Vocabulary(
        (*run.vocabulary.players[:-1], "simulated:only-in-test"), run.vocabulary.teams
    )
    calibration = dataclasses.replace(
        run.calibration, rows={"end": 2 * run.calibration.rows["end"]}
    )
    baselines = copy.deepcopy(run.baselines)
    baselines["type"][0][0] += 1
    result = audit(
        dataclasses.replace(
            run,
            featuriser=dataclasses.replace(run.featuriser, vocabulary=everyone),
            calibration=calibration,
            baselines=baselines,
            record=run.record | {"actions": 1},
        ),
        matches=1,
        moments=1,
    )
    for word in ("vocabulary", "calibration", "baselines", "weights"):
        assert_caught(result, word)


def test_a_bad_split_is_caught(run):
    first, *rest = run.split.members
    members = (
        dataclasses.replace(first, kickoff="2099-01-01"),
        *rest,
        dataclasses.replace(first, part="test", key="other:1"),
    )
    result = audit(dataclasses.replace(run, split=Split(members)), matches=1, moments=1)
    assert_caught(result, "kicks off after")
    assert_caught(result, "same match")


def test_a_training_match_under_another_id_exits_1(run, folders, tmp_path, capsys):
    edited(
        folders["wyscout"],
        tmp_path / "new",
        "events_Simulated.json",
        lambda events: [e | {"matchId": e["matchId"] + 500} for e in events],
    )
    edited(
        None,
        tmp_path / "new",
        "matches_Simulated.json",
        lambda matches: [m | {"wyId": m["wyId"] + 500} for m in matches],
    )
    assert (
        main(["audit", str(run.folder), str(tmp_path / "new"), "--matches", "1", "--moments", "1"])
        == 1
    )
    assert (
        "Match 20500 is not new: the model was fitted on it as simulated:20000"
        in capsys.readouterr().out
    )
