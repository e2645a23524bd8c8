"""The command line's contract."""

import json
import shutil
import subprocess
import sys

import polars as pl
import pytest
from support import QUICK

from pitchmamba.pipeline.cli import main


@pytest.fixture
def cli(capsys):
    def call(*words):
        status = main([str(word) for word in words])
        return status, *capsys.readouterr()

    return call


def test_from_simulation_to_report(cli, tmp_path):
    data, run = tmp_path / "data", tmp_path / "run"
    assert cli("simulate", "--out", data, "--matches", 5, "--minutes", 3)[0] == 0
    status, out, _ = cli("train", data, "model=sequence", "--out", run, *QUICK)
    assert status == 0
    assert "SIMULATED" in out
    assert all(word in out for word in ("NLL", "Accuracy", "Top 3", "Metres", "ECE", "frequency"))
    for name in ("p.csv", "p.parquet"):
        assert cli("predict", run, data, "--out", tmp_path / name)[0] == 0
    text, table = pl.read_csv(tmp_path / "p.csv"), pl.read_parquet(tmp_path / "p.parquet")
    assert text.columns == table.columns
    assert json.loads(text["candidates"][-1]) == table["candidates"][-1].to_list()
    status, out, _ = cli("evaluate", run)
    assert (status, "audit passed" in out) == (0, True)


def test_help_needs_none_of_the_slow_imports():
    code = (
        "import sys, pitchmamba.pipeline.cli as c; c._parser(); print({'torch', 'polars', "
        "'numpy'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
        == "set()\n"
    )


def assert_refused(result, *words):
    status, _, error = result
    assert status == 2
    assert "Traceback" not in error
    assert all(word in error.splitlines()[-1] for word in words), error


@pytest.mark.parametrize(
    "name", ["events_Simulated.json", "matches_Simulated.json", "players.json", "teams.json"]
)
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (None, "missing"),
        (b"", "empty"),
        (b'[{"wyId": 1, "na', "truncated"),
        (b'{"a": 1}', "expected"),
        (b"[1, 2]", "expected"),
    ],
)
def test_a_bad_file(cli, folders, tmp_path, empty_cache, name, damage, cause):
    folder = shutil.copytree(folders["wyscout"], tmp_path / "data")
    (folder / name).unlink() if damage is None else (folder / name).write_bytes(damage)
    assert_refused(cli("train", folder, "--out", tmp_path / "run"), name, cause)
    assert not (tmp_path / "run").exists()
    assert not list(empty_cache.rglob("index.json"))


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("trainer.max_epoch=3", ["trainer.max_epoch:", "trainer.max_epochs"]),
        ("+trainer.colour=red", ["trainer.colour"]),
        ("model=lstm", ["model=lstm", "gmn"]),
        ("trainer.max_epochs=many", ["trainer.max_epochs", "many"]),
        ("trainer.max_epochs=0", ["trainer.max_epochs", "more than 0"]),
        ("model.frame.order=height", ["model.frame.order", "pressure"]),
        ("split.train=0.01", ["too few matches"]),
        ("graph.features=[nothing]", ["nothing"]),
        ("init=nowhere", ["nowhere", "not a run folder"]),
        ("seed=[", ["seed=["]),
    ],
)
def test_a_bad_override(cli, folders, tmp_path, override, words):
    assert_refused(cli("train", folders["wyscout"], "--out", tmp_path / "run", override), *words)
    assert not (tmp_path / "run").exists()


def test_nothing_is_overwritten(cli, run, folders):
    before = (run.folder / "run.json").read_bytes()
    assert_refused(cli("train", folders["wyscout"], "--out", run.folder), "already exists")
    assert_refused(cli("simulate", "--out", folders["spadl"]), "already exists")
    assert_refused(
        cli("predict", run.folder, folders["spadl"], "--out", folders["spadl"] / "actions.csv"),
        "own files",
    )
    assert (run.folder / "run.json").read_bytes() == before


def test_other_bad_input(cli, run, folders, tmp_path):
    out = tmp_path / "p.csv"
    assert_refused(
        cli("predict", run.folder, "wyscout-mars", "--out", out), "wyscout-mars", "wyscout-england"
    )
    assert_refused(cli("predict", run.folder, tmp_path, "--out", out), "no match data")
    assert_refused(
        cli("predict", run.folder, folders["spadl"], "--out", tmp_path / "p.xlsx"), ".parquet"
    )
    assert_refused(
        cli("predict", run.folder, folders["spadl"], "--out", out, "--level", 90), "level"
    )
    broken = shutil.copytree(run.folder, tmp_path / "run")
    (broken / "weights.safetensors").write_bytes(b"cut")
    assert_refused(cli("evaluate", broken), "weights.safetensors", "truncated")
    (broken / "run.json").write_text('{"format_version": 99}')
    assert_refused(cli("evaluate", broken), "version 99", "Upgrade")
    assert not out.exists()
