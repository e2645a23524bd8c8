"""The command line's contract."""

import json
import shutil
import signal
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
    assert all(
        word in out for word in ("NLL", "Accuracy", "Top 3", "Metres", "ECE", "audit passed")
    )
    for name in ("p.csv", "p.parquet"):
        assert cli("predict", run, data, "--out", tmp_path / name)[0] == 0
    text, table = pl.read_csv(tmp_path / "p.csv"), pl.read_parquet(tmp_path / "p.parquet")
    assert text.columns == table.columns
    assert json.loads(text["candidates"][-1]) == table["candidates"][-1].to_list()
    for command, name in (("options", "o.csv"), ("ratings", "r.csv")):
        assert cli(command, run, data, "--out", tmp_path / name)[0] == 0
        assert pl.read_csv(tmp_path / name)["player_id"].count() > 20
    assert (
        cli("scout", run, data, "--team", "alder", "--last", 1, "--out", tmp_path / "s.html")[0]
        == 0
    )
    assert_refused(cli("scout", run, data, "--team", "Oak", "--out", tmp_path / "s.html"), "Oak")
    assert cli("evaluate", run, "--no-audit")[0] == 0


def test_help_needs_none_of_the_slow_imports():
    code = (
        "import sys, pitchmamba.pipeline.cli as c; c.parser_of(vars(c)); print({'torch', 'polars', "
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
    assert_refused(
        cli("train", folder, "--out", tmp_path / "run"), name if damage is not None else "", cause
    )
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


def test_no_command_writes_over_match_data_or_a_run(cli, run, folders, tmp_path):
    folder = shutil.copytree(folders["spadl"], tmp_path / "data")
    (folder / "players.csv").write_text("player_id,player_name\n101,Ann\n")
    (folder / "link.csv").symlink_to(folder / "actions.csv")
    before = {file: file.read_bytes() for file in folder.iterdir()}
    for name in ("actions.csv", "players.csv", "link.csv"):
        for command in (["predict", run.folder], ["ratings", run.folder], ["check"]):
            assert_refused(
                cli(*command, folder / "actions.csv", "--out", folder / name),
                name,
                "not written over",
            )
    assert_refused(cli("ratings", run.folder, "--out", folder / "actions.csv"), "holds match data")
    assert_refused(cli("check", folder, "--out", run.folder / "run.json"), "part of a run")
    assert before == {file: file.read_bytes() for file in folder.iterdir()}
    for _ in range(2):  # its own output is fair game, and is no data
        assert cli("predict", run.folder, folder, "--out", folder / "predictions.csv")[0] == 0


def test_a_users_own_unfinished_folder_is_kept(cli, folders, tmp_path):
    (tmp_path / "unfinished").mkdir()
    (tmp_path / "unfinished" / "thesis.tex").write_text("x")
    assert_refused(cli("train", folders["wyscout"], "--out", tmp_path), "already exists")
    assert (tmp_path / "unfinished" / "thesis.tex").exists()


def test_weights_that_are_partly_zeroed_are_refused(cli, run, folders, tmp_path):
    weights = shutil.copytree(run.folder, tmp_path / "run") / "weights.safetensors"
    content = weights.read_bytes()
    weights.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    assert_refused(
        cli("predict", weights.parent, folders["spadl"], "--out", tmp_path / "p.csv"), "checksum"
    )


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_signal_during_an_epoch_and_then_a_cut_checkpoint(
    cli, folders, tmp_path, monkeypatch, sent, status
):
    from pitchmamba.pipeline.training.fit import Learner

    def signalled(learner, *_):
        if learner.current_epoch == 1:
            signal.raise_signal(sent)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    command = "train", folders["wyscout"], "--out", tmp_path / "run", *QUICK
    monkeypatch.setattr(Learner, "on_train_batch_start", signalled)
    result = cli(*command)
    assert (result[0], "same command resumes" in result[2]) == (status, True)
    (checkpoint,) = tmp_path.rglob("*.ckpt")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-999])
    assert_refused(cli(*command), "fit.ckpt", "cut short")


@pytest.mark.parametrize(
    ("override", "read", "value"),
    [
        ("init=~/runs/é (1)", lambda c: c.init, "~/runs/é (1)"),
        (r"init=C:\runs\x\\", lambda c: c.init, r"C:\runs\x\\"),
        ("init=null", lambda c: c.init, None),
        (
            "split.test_competitions=[Women's World Cup, 'a, b']",
            lambda c: c.split.test_competitions,
            ["Women's World Cup", "a, b"],
        ),
        ("split.test_matches=[1,wyscout:2]", lambda c: c.split.test_matches, ["1", "wyscout:2"]),
        ("split.test_matches=[]", lambda c: c.split.test_matches, []),
    ],
)
def test_paths_and_names_in_overrides_are_text(override, read, value):
    from pitchmamba.pipeline.run.config import compose

    assert read(compose([override])) == value


def test_mlflows_store_lies_beside_a_run_of_any_name(run, tmp_path):
    from pitchmamba.pipeline.run.config import compose
    from pitchmamba.pipeline.run.journal import Journal

    home = tmp_path / "what? 50%25 x"
    home.mkdir()
    Journal(compose(), home / "run").finish([run.folder / "run.json"], {})
    assert [path.name for path in tmp_path.iterdir()] == [home.name]
    assert (home / "mlflow.db").exists() and list(home.glob("mlartifacts/**/run.json"))


def test_check_and_what_every_command_says(cli, run, folders, tmp_path, caplog):
    folder = shutil.copytree(folders["statsbomb"], tmp_path / "data")
    (folder / "events" / "20001.json").unlink()
    status, out, _ = cli("check", folder, "--out", tmp_path / "account.csv")
    assert (status, "match 20001, which is listed without events" in out) == (0, True)
    assert pl.read_csv(tmp_path / "account.csv")["game_id"].to_list() == [20000]
    assert cli("predict", run.folder, folder, "--out", tmp_path / "p.parquet")[0] == 0
    assert "Read 1 match" in caplog.text and "without events: 20001" in caplog.text
    table = pl.read_parquet(tmp_path / "p.parquet")
    assert table["player_name"][0].endswith("ST") and table["team_name"][0].endswith("(simulated)")
