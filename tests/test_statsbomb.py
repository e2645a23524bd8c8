"""StatsBomb's frames, and its events by other routes."""

import json
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import SAMPLES, edited, untrained

from pitchmamba.data import load, spadl
from pitchmamba.pipeline import predict

EVENTS, FRAMES = (SAMPLES / f"statsbomb_3788741_{kind}.json" for kind in ("event", "360"))


def test_a_real_360_frame_has_its_actor_by_the_ball_and_its_keepers_at_their_ends():
    match = load(SAMPLES / "statsbomb_3788741_event.json")[0]
    seen = match.positions.join(match.actions, on="action_id")
    gaps = seen.filter(kind="actor").select(
        ((pl.col("x") - pl.col("start_x")) ** 2 + (pl.col("y") - pl.col("start_y")) ** 2).sqrt()
    )
    assert gaps.to_series().median() < 4
    assert (seen.filter("keeper", kind="opponent")["x"] > 60).mean() > 0.98
    assert match.positions["player_id"].count() == 0


@pytest.mark.parametrize("as_opponent", [False, True])
def test_a_frame_that_faces_the_other_way_is_turned(folders, tmp_path, as_opponent):
    def turn(frames):
        seen = frames[7]["freeze_frame"]
        for player in seen:
            player["location"] = [120.1 - player["location"][0], 80.1 - player["location"][1]]
            player["teammate"] ^= as_opponent
        # A frame of our own has the actor near the spot; one of the opponent's has its own actor on it.
        actor = next(player for player in seen if player["actor"])
        if as_opponent:
            seen.append(actor | {"teammate": True})
            actor["actor"] = False
        actor["location"] = [actor["location"][0] + 1, actor["location"][1]]

    clean, repaired = (
        load(data)[0].positions.filter(action_id=7)
        for data in (
            folders["statsbomb"],
            edited(folders["statsbomb"], tmp_path / "d", "three-sixty/20000.json", turn),
        )
    )
    assert_frame_equal(
        repaired[: clean.height].filter(pl.col("kind") != "actor"),
        clean.filter(pl.col("kind") != "actor"),
        abs_tol=1e-3,
    )


def test_a_broken_360_file_is_named_and_the_match_is_used_without_it(folders, tmp_path, run):
    folder = shutil.copytree(folders["statsbomb"], tmp_path / "data")
    (folder / "three-sixty" / "20000.json").write_text('[{"event_uuid": ')
    (folder / "events" / "20001.json").unlink()
    dataset = load(folder)
    assert (
        dataset.repairs["broken 360 file 20000.json ignored"]
        == dataset.repairs["listed match without events skipped"]
        == 1
    )
    assert not predict(run, dataset)["has_positions"].any()
    assert "20000.json is broken" in load(folder).infos[0].doubts[0]


def test_candidates_on_a_frame_are_the_visible_team_mates(folders):
    match = load(folders["statsbomb"])[0]
    row = predict(untrained(), folders["statsbomb"] / "events" / "20000.json").row(20, named=True)
    visible = match.positions.filter(action_id=20, kind="teammate")
    np.testing.assert_allclose(sorted(c["x"] for c in row["candidates"]), visible["x"].sort())
    assert {c["player_id"] for c in row["candidates"]} == {None}
    assert row["next_player_id"] in match.players["player_id"].cast(int)


def test_a_shots_freeze_frame_is_kept_apart():
    match = load(SAMPLES / "statsbomb_event.json")[0]
    shots = match.actions.filter(pl.col("type_id").is_in(spadl.SHOTS))
    assert set(match.shot_frames["action_id"]) == set(shots["action_id"])
    assert match.shot_frames.filter("keeper", kind="opponent")["x"].median() > 100
    assert match.positions.is_empty()
    assert shots["provider_xg"].is_between(0, 1).all()


def flattened(event):
    """As statsbombpy makes a row of it."""
    row = {"match_id": 3788741}
    for key, value in event.items():
        group = isinstance(value, dict) and "name" not in value and key != "tactics"
        for name, part in (
            {f"{key}_{k}": v for k, v in value.items()} if group else {key: value}
        ).items():
            named = isinstance(part, dict) and "name" in part
            row[name] = part["name"] if named else part
            if named and name.endswith(("player", "team", "recipient", "replacement")):
                row[f"{name}_id"] = part["id"]
    return row


@pytest.mark.parametrize("saved", [None, "csv", "parquet"])
def test_statsbombpys_frames_equal_the_files(saved, tmp_path):
    events = pd.DataFrame(map(flattened, json.loads(EVENTS.read_bytes()))).sort_values("type")
    frames = pd.DataFrame(
        {"id": frame["event_uuid"], "visible_area": frame["visible_area"], **player}
        for frame in json.loads(FRAMES.read_bytes())[:300]
        for player in frame["freeze_frame"]
    )
    if saved:
        for name, table in (("events", events), ("frames", frames)):
            getattr(table, f"to_{saved}")(tmp_path / f"{name}.{saved}")
    ours, raw = load(tmp_path if saved else [events, frames])[0], load(EVENTS)[0]
    assert ours.info.key == raw.info.key
    assert_frame_equal(ours.actions, raw.actions)
    assert_frame_equal(ours.changes, raw.changes)
    assert_frame_equal(ours.shot_frames, raw.shot_frames)
    assert ours.positions.height > 1000
    assert_frame_equal(ours.positions, raw.positions[: ours.positions.height])


def test_events_that_went_through_pandas(folders, tmp_path):
    def as_floats(events):
        rows = pd.DataFrame(events).to_dict("records")
        return [row | {"team": row["team"] | {"id": float(row["team"]["id"])}} for row in rows]

    folder = edited(folders["statsbomb"], tmp_path / "data", "events/20000.json", as_floats)
    assert_frame_equal(load(folder)[0].actions, load(folders["statsbomb"])[0].actions)
