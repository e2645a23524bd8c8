"""Facts of the real sample matches that ship with kloppy, and StatsBomb's frames."""

import shutil

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import SAMPLES, edited, untrained

from pitchmamba.data import PitchMambaError, load, spadl
from pitchmamba.pipeline import audit, predict

#: Each sample's goals by the first and the second team, as its raw events give them. kloppy's
#: authors added goals to some of the files.
SCORES = {
    "statsbomb_3788741_event.json": (0, 3),
    "statsbomb_event.json": (3, 1),
    "statsbomb_15986_event.json": (2, 2),
    "wyscout_events_v2.json": (3, 2),
    "wyscout_events_v3.json": (3, 0),
    "statsperform_event_ma3.json": (2, 1),
    "opta_f24.xml": (1, 2),
    "impect_events.json": (5, 2),
    "datafactory_events.json": (4, 2),
    "sportec_events.xml": (2, 0),
    "metrica_events.json": (0, 2),
}


@pytest.mark.parametrize("name", SCORES)
def test_goals_and_direction_of_play(name):
    match = load(SAMPLES / name)[0]
    shots, own_goals = (
        match.actions.filter(pl.col("type_id").is_in(spadl.SHOTS)),
        match.actions.filter(result_id=spadl.OWNGOAL),
    )
    teams = match.info.home_team_id, match.info.away_team_id
    score = tuple(
        shots.filter(team_id=us, result_id=spadl.SUCCESS).height
        + own_goals.filter(team_id=them).height
        for us, them in (teams, teams[::-1])
    )
    assert score == SCORES[name]
    assert (own_goals["start_x"] < 30).all()
    # One of the two shots in Opta's excerpt is made up, and lies at the wrong end in the file.
    assert shots["start_x"].quantile(0.5, "higher") > 80
    assert (shots.group_by("team_id").agg(pl.col("start_x").max())["start_x"] > 70).all()


@pytest.mark.parametrize(
    "name",
    [name for name in SCORES if name not in ("statsbomb_event.json", "statsbomb_15986_event.json")],
)
def test_the_audit_passes_on_every_provider(name, run):
    assert audit(run, SAMPLES / name, moments=2).findings == []


def test_a_kloppy_data_set_equals_its_files():
    from kloppy import impect

    dataset = impect.load(
        SAMPLES / "impect_events.json", SAMPLES / "impect_lineups.json", coordinates="impect"
    )
    assert_frame_equal(
        load(dataset)[0].actions, load(SAMPLES / "impect_events.json")[0].actions, abs_tol=0.02
    )


def test_a_real_360_frame_has_its_actor_by_the_ball_and_its_keepers_at_their_ends():
    match = load(SAMPLES / "statsbomb_3788741_event.json")[0]
    seen = match.positions.join(match.actions, on="action_id")
    gaps = seen.filter(kind="actor").select(
        ((pl.col("x") - pl.col("start_x")) ** 2 + (pl.col("y") - pl.col("start_y")) ** 2).sqrt()
    )
    assert gaps.to_series().median() < 4
    assert (seen.filter("keeper", kind="opponent")["x"] > 60).mean() > 0.98
    assert match.positions["player_id"].count() == 0


def test_a_missing_partner_is_named(tmp_path):
    shutil.copy(SAMPLES / "opta_f24.xml", tmp_path)
    with pytest.raises(PitchMambaError, match="Opta F7 file is missing"):
        load(tmp_path)
    shutil.copy(SAMPLES / "opta_f7.xml", tmp_path / "squads.xml")
    assert load(tmp_path).infos[0].provider == "opta"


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


def test_candidates_on_a_frame_are_the_visible_team_mates(folders):
    match = load(folders["statsbomb"])[0]
    row = predict(untrained(), folders["statsbomb"] / "events" / "20000.json").row(20, named=True)
    visible = match.positions.filter(action_id=20, kind="teammate")
    np.testing.assert_allclose(sorted(c["x"] for c in row["candidates"]), visible["x"].sort())
    assert {c["player_id"] for c in row["candidates"]} == {None}
    assert row["next_player_id"] in match.players["player_id"].cast(int)
