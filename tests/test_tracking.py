"""Tracking: kloppy's real samples, and whole periods of simulated frames."""

import json
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import SAMPLES

from pitchmamba.data import PitchMambaError, load, spadl, with_tracking
from pitchmamba.data.finding.shelf import Shelf
from pitchmamba.data.simulator import League, simulate
from pitchmamba.data.tracking import columns, formats, tracks
from pitchmamba.pipeline import audit, predict

FILES = {
    "sportec": ["sportec_positional.xml", "sportec_meta.xml"],
    "epts": ["epts_metrica_tracking.txt", "epts_metrica_metadata.xml"],
    "metrica": ["metrica_home.csv", "metrica_away.csv"],
    "pff": ["pff_10517.jsonl", "pff_metadata_10517.json", "pff_rosters_10517.json"],
    "skillcorner": ["skillcorner_structured_data.json", "skillcorner_match_data.json"],
    "hawkeye": [
        "hawkeye_2_46.football.samples.centroids",
        "hawkeye_2_46.football.samples.ball",
        "hawkeye_meta.json",
    ],
    "secondspectrum": [
        "second_spectrum_fake_data.jsonl",
        "second_spectrum_fake_metadata.xml",
        "second_spectrum_fake_metadata.json",
    ],
    "statsperform": ["statsperform_tracking_ma25.txt", "statsperform_tracking_ma1.json"],
    "tracab": ["tracab_raw.dat", "tracab_meta.xml"],
    "signality": [
        "signality_p1_raw_data_subset.json",
        "signality_meta_data.json",
        "signality_venue_information.json",
    ],
}
FRAMES = "20000_tracking.jsonl"


def sample(name):
    (files,) = formats.find(Shelf(SAMPLES / file for file in FILES[name]))
    return files


def manifest(folder, **entry):
    (folder / "manifest.yaml").write_text(json.dumps({"matches": [entry]}))
    return folder / "manifest.yaml"


@pytest.mark.parametrize("name", FILES)
def test_each_sample_has_two_teams_on_the_pitch(name):
    read = tracks.read_tracks(sample(name))
    seen, away = (
        np.isfinite(read.places[:, 1:, 0]),
        np.array([person.away for person in read.people]),
    )
    assert all(
        (0 if name == "sportec" else 9) <= np.quantile(seen[:, side].sum(1), 0.9) <= 12
        for side in (away, ~away)
    )
    assert np.nanmean(np.abs(read.places[:, 1:] - (52.5, 34)) > (56, 38)) < 0.01
    assert (np.diff(read.period * 1e5 + read.seconds) > 0).all()


@pytest.mark.parametrize(
    "name", ["epts", "metrica", "pff", "secondspectrum", "sportec", "statsperform", "tracab"]
)
def test_reading_in_chunks_or_columns_equals_kloppys_whole(name, monkeypatch):
    whole = tracks.read_tracks(sample(name).load({}))
    monkeypatch.setattr(tracks, "CHUNK_FRAMES", 2 if name in ("metrica", "tracab") else 30)
    monkeypatch.setattr(columns, "_CHUNK_BYTES", 9000)
    chunked = tracks.read_tracks(sample(name))
    shared = np.isin(*((t.period * 1e5 + t.seconds).round(4) for t in (chunked, whole)))
    order = [0, *(1 + chunked.people.index(person) for person in whole.people)]
    assert shared.mean() > 0.97  # kloppy drops Sportec's frames that lack the ball
    np.testing.assert_allclose(chunked.places[shared][:, order], whole.places, atol=1e-4)


def assert_the_actor_stands_by_the_ball_at_kick_off(match):
    frame = match.positions.filter(action_id=0)
    actor, ball = (frame.filter(kind=kind).row(0, named=True) for kind in ("actor", "ball"))
    assert actor["player_id"] == match.actions["player_id"][0]
    assert np.hypot(actor["x"] - ball["x"], actor["y"] - ball["y"]) < 10
    assert (
        frame.filter(kind="teammate")["x"].mean()
        < 50
        < 55
        < frame.filter(kind="opponent")["x"].mean()
    )


def test_the_sportec_pair(tmp_path):
    """Its eight seconds track three players, and none of them touches the ball."""
    for file in ("sportec_events.xml", *FILES["sportec"]):
        shutil.copy(SAMPLES / file, tmp_path)
    match = load(
        manifest(
            tmp_path,
            events=["sportec_events.xml", "sportec_meta.xml"],
            tracking="sportec_positional.xml",
            home_attacks_right=True,
            lead_s=0,
        )
    )[0]
    assert match.positions.is_empty()
    assert (
        match.info.repairs["action whose touch the tracking does not show"] == match.actions.height
    )


def test_pff_tracking_joins_statsbomb_events_by_shirt_number(real_data, tmp_path):
    events = real_data("statsbomb-wc2022") / "events" / "3869685.json"
    match = load(
        manifest(
            tmp_path,
            events=str(events),
            tracking=[str(SAMPLES / file) for file in FILES["pff"]],
            lead_s=0,
        )
    )[0]
    assert_the_actor_stands_by_the_ball_at_kick_off(match)
    assert match.positions.filter(action_id=0)["player_id"].count() == 22


@pytest.fixture
def rewritten(folders, tmp_path):
    """The simulated tracking with each frame edited, or dropped where the edit gives None."""

    def rewrite(edit, every=2, **settings):
        folder = shutil.copytree(folders["tracking"], tmp_path / "data", dirs_exist_ok=True)
        frames = (
            edit(json.loads(line)) for line in (folder / FRAMES).read_text().splitlines()[::every]
        )
        (folder / FRAMES).write_text("".join(json.dumps(frame) + "\n" for frame in frames if frame))
        return manifest(
            folder, events="20000_actions.csv", tracking=[FRAMES, "20000_meta.xml"], **settings
        )

    return rewrite


def test_positions_are_the_true_ones_in_both_periods(rewritten):
    tracked, true = (
        load(rewritten(lambda frame: frame, 1, lead_s=0))[0],
        load(League(1, 1.5, seed=1))[0],
    )
    exact = tracked.actions.filter((pl.col("touch_seconds") - pl.col("time_seconds")).abs() < 1e-4)
    assert exact.height > 0.7 * true.actions.height
    true = replace(true, positions=true.positions.join(exact["action_id",], "action_id"))
    pairs = tracked.positions.join(true.positions, on=["action_id", "player_id", "kind"])
    assert pairs.height == true.positions.height
    assert (
        (pairs["x"] - pairs["x_right"]).abs().max()
        < 0.02
        > (pairs["y"] - pairs["y_right"]).abs().max()
    )
    # Everyone runs straight from one action to the next, so the past shows his velocity exactly.
    steps = pairs.join(
        true.actions.select("action_id", "period_id", "time_seconds", "team_id"), on="action_id"
    ).sort("action_id")
    expected = (pl.col("x").diff() / pl.col("time_seconds").diff()).over("player_id", "period_id")
    steps = steps.with_columns(
        expected=expected,
        same=(
            (pl.col("team_id") == pl.col("team_id").shift()) & (pl.col("action_id").diff() == 1)
        ).over("player_id"),
    ).filter("same")
    assert (steps["vx"] - steps["expected"]).abs().quantile(0.9) < 0.1
    assert (steps.group_by("player_id").agg(pl.col("run_m").diff().min())["run_m"] >= 0).all()


def test_the_audit_passes_on_tracking(folders, shipped):
    assert audit(shipped, folders["tracking"], moments=4).findings == []


def test_touches_are_found_on_a_clock_that_is_late_and_unsteady(tmp_path):
    folder = simulate(tmp_path / "data", 1, 6, format="tracking")
    true = pl.read_csv(folder / "10000_actions.csv")
    logged = true["time_seconds"] + np.random.default_rng(0).normal(0.9, 1, true.height)
    true.with_columns(time_seconds=logged.clip(0)).write_csv(folder / "10000_actions.csv")
    match = load(folder)[0]
    found = match.actions.cast({"original_event_id": pl.Int64}).sort("original_event_id")
    assert ((found["touch_seconds"] - true["time_seconds"]).abs() <= 0.121).mean() >= 0.96


def test_real_touches_and_receivers(real_data, shipped):
    samples = real_data("samples")
    table = predict(shipped, samples / "sportec")
    true = pl.read_csv(samples / "sportec-touches.csv").join(
        table, left_on="event_id", right_on="original_event_id"
    )
    assert ((true["touch_seconds"] - true["touch_seconds_right"]).abs() <= 0.121).sum() >= 22
    passes = table.filter("has_positions", type_name="pass").drop_nulls("receiver_id").to_dicts()
    picked = [
        max(p["candidates"], key=lambda c: c["p_pass"])["player_id"] == p["receiver_id"]
        for p in passes
    ]
    assert 0.42 < np.mean(picked) < 0.8  # the nearest team-mate gets a third, and a leak over 0.8


def test_gaps_a_missing_ball_and_another_frame_rate(rewritten):
    def damage(frame):
        if frame["gameClock"] > 70:
            frame["ball"]["xyz"] = [0, 0, -10]
        del frame["homePlayers"][3]
        return None if 20 < frame["gameClock"] < 40 else frame

    match = load(rewritten(damage))[0]
    unseen = match.actions.filter(pl.col("touch_seconds").is_null())["time_seconds"]
    assert len(unseen) == match.info.repairs["action whose touch the tracking does not show"] > 10
    framed = match.actions.join(match.positions, on="action_id", how="semi")["time_seconds"]
    # An action just inside a gap may find a touch of its player's at the gap's edge.
    assert len(framed) > 20 and not (framed.is_between(25, 35) | (framed > 75)).any()


@pytest.mark.parametrize("offset", [-0.8, 2.0, 20.0, 2700.0])
def test_a_clock_far_off_is_refused_with_its_size_and_mended_in_the_manifest(rewritten, offset):
    def shift(frame):
        return frame | {"gameClock": frame["gameClock"] + offset}

    if far := offset > 3:
        with pytest.raises(PitchMambaError, match="offset_s") as error:
            load(rewritten(shift))
        assert float(str(error.value).split("reads ")[1].split()[0]) == pytest.approx(
            offset, abs=0.25
        )
    actions = load(rewritten(shift, offset_s=offset * far))[0].actions
    assert (actions["touch_seconds"] - actions["time_seconds"]).abs().quantile(0.8) < 0.13


def test_a_wrong_direction_is_refused(rewritten):
    with pytest.raises(PitchMambaError, match="home_attacks_right"):
        load(rewritten(lambda frame: frame, home_attacks_right=False))


def test_a_substitute_replaces_the_player_who_is_no_longer_seen(tmp_path):
    folder = simulate(tmp_path / "data", 1, 2.5, format="tracking")
    (folder / FRAMES.replace("2", "1", 1)).write_bytes(
        b"".join((folder / "10000_tracking.jsonl").read_bytes().splitlines(True)[::5])
    )
    assert load(folder)[0].changes.drop_nulls().drop("action_id", "team_id").rows() == [
        ("110", "112"),
        ("210", "212"),
    ]


def test_kloppy_tracking_from_python(folders):
    from kloppy import secondspectrum

    folder = folders["tracking"]
    frames = secondspectrum.load(
        folder / "20000_meta.xml", folder / FRAMES, limit=500, coordinates="secondspectrum"
    )
    ours = load(with_tracking(pl.read_csv(folder / "20000_actions.csv"), frames))[
        0
    ].positions.filter(action_id=3)
    np.testing.assert_allclose(
        ours["x"], load(folder)[0].positions.filter(action_id=3)["x"], atol=1e-3
    )
    assert ours["x"].is_between(0, spadl.LENGTH_M).all()
