"""Whatever a folder holds is read, or named as left out."""

import gzip
import json
import logging
import shutil
from pathlib import Path

import polars as pl
import pytest
from support import SAMPLES

from pitchmamba.data import PitchMambaError, check, load
from pitchmamba.data.simulator import simulate


@pytest.fixture
def statsbomb(folders, tmp_path):
    return shutil.copytree(
        folders["statsbomb"], tmp_path / "data", ignore=shutil.ignore_patterns("truth*")
    )


def left_out(dataset):
    return {Path(name).name: cause for name, cause in dataset.left_out.items()}


def assert_same(dataset, other):
    assert [(i.key, i.kickoff) for i in dataset.infos] == [(i.key, i.kickoff) for i in other.infos]
    for ours, theirs in zip(dataset, other, strict=True):
        assert ours.actions.equals(theirs.actions) and ours.positions.equals(theirs.positions)


def test_a_folder_of_several_sources_and_other_files(folders, tmp_path, caplog):
    folder = shutil.copytree(folders["wyscout"], tmp_path / "data")
    simulate(folder / "club" / "statsbomb", 1, 2, seed=4, format="statsbomb")
    shutil.copy(simulate(tmp_path / "table", 1, 2, seed=5, format="spadl") / "actions.csv", folder)
    junk = {
        "notes.txt": "Ask about game_id 3, and the rest.",
        "LICENSE.txt": "MIT",
        "players.csv": "name,wage\nA,1\n",
        "~$actions.csv": "lock",
        "._0.json": "\0\5",
        "empty.json": "",
        "predictions.csv": "game_id,period_id,time_seconds,team_id,start_x,p_type_pass\n1,1,1,1,1,1\n",
    }
    for name, text in junk.items():
        (folder / name).write_text(text)
    for _ in ("converted", "cached"):
        caplog.clear()
        with caplog.at_level(logging.INFO, "pitchmamba"):
            dataset = load(folder)
        assert len(dataset) == 12
        assert left_out(dataset).keys() == {*junk, "truth.parquet"}
        assert left_out(dataset)["empty.json"] == "the file is empty"
        assert [line.split()[:2] for line in caplog.messages] == [["Read", "12"], ["Left", "out:"]]


def test_any_part_of_a_layout_finds_its_partners(statsbomb, tmp_path):
    whole = load(statsbomb)
    for part in ("events", "matches/0/0.json", "matches"):
        assert_same(load(statsbomb / part), whole)
    (tmp_path / "20001.json").symlink_to(statsbomb / "events" / "20001.json")
    for file in (statsbomb / "events" / "20001.json", tmp_path / "20001.json"):
        assert_same(load(file), whole.subset(whole.entries[1:]))


def test_names_in_capitals_compression_and_utf_16(statsbomb, folders):
    frames, events = statsbomb / "three-sixty", statsbomb / "events"
    (frames / "20000.json").rename(frames / "20000.JSON")
    (events / "20000.json").write_text((events / "20000.json").read_text("utf-8"), "utf-16")
    (events / "20001.json.gz").write_bytes(gzip.compress((events / "20001.json").read_bytes()))
    (events / "20001.json").unlink()
    assert_same(load(statsbomb), load(folders["statsbomb"]))


def test_the_zip_that_github_serves(statsbomb, tmp_path):
    shutil.copytree(statsbomb, tmp_path / "open-data-master" / "data")
    archive = shutil.make_archive(tmp_path / "master", "zip", tmp_path, "open-data-master")
    assert_same(load(archive), load(statsbomb))


@pytest.mark.parametrize("unpacked", [False, True])
def test_the_zips_that_figshare_serves(folders, season, tmp_path, unpacked):
    folder = shutil.copytree(folders["wyscout"], tmp_path / "data")
    for kind in ("events", "matches"):
        shutil.make_archive(folder / kind, "zip", folder, f"{kind}_Simulated.json")
        if not unpacked:
            (folder / f"{kind}_Simulated.json").unlink()
    for data in (folder, folder / "events.zip"):
        assert_same(load(data), season)


def test_a_second_copy_of_a_match_is_left_out_and_another_with_its_id_refused(folders, statsbomb):
    shutil.rmtree(statsbomb / "three-sixty")
    dataset = load([statsbomb, folders["statsbomb"]])
    assert [info.frames > 0 for info in dataset.infos] == [True, True]
    assert list(dataset.left_out.values()).count("a second copy of the match") == 2
    with pytest.raises(PitchMambaError, match="given twice"):
        load([folders["spadl"], folders["wyscout"]])


def test_partners_are_named_when_missing_and_found_under_any_name(tmp_path):
    shutil.copy(SAMPLES / "sportec_events.xml", tmp_path)
    with pytest.raises(PitchMambaError, match="Sportec metadata file is missing"):
        load(tmp_path)
    shutil.copy(SAMPLES / "sportec_meta.xml", tmp_path / "squads.xml")
    assert load(tmp_path).infos[0].has_line_ups


def test_a_manifest_of_tables(folders, tmp_path):
    table = pl.read_csv(folders["spadl"] / "actions.csv")
    for name, game in zip("ab", table.drop("game_date").partition_by("game_id"), strict=True):
        game.write_csv(tmp_path / f"{name}.csv")
    table.write_csv(tmp_path / "both.csv")

    def infos(*entries):
        (tmp_path / "m.yaml").write_text(json.dumps({"matches": entries}))
        return [(i.key, i.kickoff) for i in load(tmp_path / "m.yaml").infos]

    stated = {"kickoff": "2018-09-23 15:00", "provider": "club"}
    assert infos({"events": "both.csv", "game_id": 20001, **stated}) == [
        ("club:20001", "2018-09-23T15:00:00")
    ]
    assert infos({"events": "a.csv", "game_id": 7}) == [("simulated:7", None)]
    assert len(infos({"events": ["a.csv", "b.csv"]})) == 2
    for entry, cause in (
        ({"events": "both.csv", **stated}, "kickoff needs a game_id"),
        ({"events": "both.csv", "game_id": 5}, "holds no match 5"),
        ({"events": "a.csv", "ofset": 1}, "unknown field ofset"),
    ):
        with pytest.raises(PitchMambaError, match=cause):
            infos(entry)
    (tmp_path / "m.yaml").write_text("matches: " + "[" * 2000)
    with pytest.raises(PitchMambaError, match=r"m\.yaml"):
        load(tmp_path / "m.yaml")


@pytest.mark.parametrize(
    "text", ["game_id " * 9000, "1," * 99_000, '{"homeTeamId": 1, ' * 9000, "[" * 99_000]
)
def test_an_unknown_layout_is_refused_with_the_accepted_ones(text, tmp_path):
    for name in ("a.csv", "a.json"):
        (tmp_path / name).write_text(text)
    with pytest.raises(PitchMambaError, match=r"holds no match data.*Wyscout.*SPADL"):
        load(tmp_path)


def test_check_goes_on_past_what_it_must_refuse(statsbomb):
    (statsbomb / "events" / "20000.json").write_text('[{"id": ')
    account = check(statsbomb)
    assert account.table["game_id", "line_ups"].rows() == [("20001", True)]
    assert ["20000.json" in refusal and "truncated" in refusal for refusal in account.refusals] == [
        True
    ]
    assert all(word in str(account) for word in ("score", "pass ", "Refused:"))
