"""Splits, repeatability, resuming, several processes, fine-tuning and tracking."""

import json
import subprocess
import sys

import pytest
import torch
from support import QUICK

from pitchmamba.data import PitchMambaError, load
from pitchmamba.data.simulator import League, simulate
from pitchmamba.pipeline import audit, evaluate, load_run, predict, train, update
from pitchmamba.pipeline.features.layout import columns_of
from pitchmamba.pipeline.run.config import compose
from pitchmamba.pipeline.run.split import make_split
from pitchmamba.pipeline.training import fit, loader
from pitchmamba.pipeline.training.fine_tuning import shared_rate


def parts(dataset, *overrides):
    split = make_split(dataset, compose(overrides).split)
    return "".join({"train": ".", "validation": "v", "test": "T"}[m.part] for m in split.members)


def same_weights(one, other, atol=0.0):
    torch.testing.assert_close(
        one.network.state_dict(), other.network.state_dict(), atol=atol, rtol=0
    )


def test_splits(season):
    assert parts(season) == ".......vTT"
    assert (
        parts(season, "split.validation_from=2030-08-05", "split.test_from=2030-08-08")
        == "....vvvTTT"
    )
    assert parts(season, "split.test_from=2030-08-09") == ".......vTT"
    assert parts(season, "split.test_matches=[20000,20003]") == "T..T.....v"
    assert parts(season, "split.validation_matches=[20001]") == ".v......TT"
    assert parts(season, "split.train=0.9") == ".........v"
    with pytest.raises(PitchMambaError, match="too few matches"):
        parts(season.subset(season.entries[:3]))
    with pytest.raises(PitchMambaError, match="Spain is not in the data"):
        parts(season, "split.test_competitions=[Spain]")


def test_an_interrupted_run_resumes_to_the_same_weights(run, folders, tmp_path, monkeypatch):
    """Also shows that a seed repeats, since ``run`` was trained apart from this one."""
    step, seen = fit.Learner.training_step, []

    def counted(self, *args):
        seen.append(self.current_epoch)
        if len(seen) == 10:
            raise MemoryError
        return step(self, *args)

    monkeypatch.setattr(fit.Learner, "training_step", counted)
    with pytest.raises(MemoryError):
        train(folders["wyscout"], tmp_path / "run", QUICK)
    with pytest.raises(PitchMambaError, match="has not finished"):
        load_run(tmp_path / "run")
    with pytest.raises(PitchMambaError, match="other data or settings"):
        train(folders["wyscout"], tmp_path / "run", [*QUICK, "seed=1"])
    monkeypatch.setattr(loader, "KEEP_BYTES", 0)  # and streaming from the cache changes nothing
    same_weights(train(folders["wyscout"], tmp_path / "run", QUICK, report=False), run)
    assert seen[10:] == [1] * 7


def test_two_processes_equal_one_with_uneven_shards(folders, tmp_path):
    """Fourteen periods make batches of three and two, and one process has nothing to validate."""
    settings = [
        *QUICK,
        "trainer.max_epochs=1",
        "trainer.periods_per_batch=3",
        "trainer.accelerator=cpu",
        "trainer.learning_rate=0.002",
        "model.dropout=0",
    ]
    one = train(folders["wyscout"], tmp_path / "one", settings, report=False)
    command = [
        sys.executable,
        "-m",
        "pitchmamba.pipeline.cli",
        "train",
        folders["wyscout"],
        "--out",
        tmp_path / "two",
    ]
    subprocess.run(
        [*command, *settings, "trainer.devices=2"], check=True, cwd=tmp_path, timeout=400
    )
    two = load_run(tmp_path / "two")
    same_weights(one, two, atol=2e-3)
    for name in ("train_loss", "val_loss"):
        assert two.record["history"][0][name] == pytest.approx(
            one.record["history"][0][name], rel=1e-4
        )


def test_early_stopping_keeps_the_best_epoch(folders, tmp_path, monkeypatch):
    def worse_each_epoch(self, *_):
        self.sums["val_loss"] = 1.0 + self.current_epoch
        seen.setdefault("first", self.average.event_input.weight.clone())

    seen = {}
    monkeypatch.setattr(fit.Learner, "validation_step", worse_each_epoch)
    settings = [*QUICK, "trainer.max_epochs=9", "trainer.patience=2"]
    with monkeypatch.context() as patch, pytest.raises(TypeError):  # dies once it has stopped
        patch.setattr("pitchmamba.pipeline.training.train.calibrate", None)
        train(folders["wyscout"], tmp_path / "run", settings)
    run = train(folders["wyscout"], tmp_path / "run", settings, report=False)
    assert len(run.record["history"]) == 3
    assert run.network.event_input.weight.equal(seen["first"])


def test_sources_mix_and_fine_tuning_remembers_what_was_seen(run, folders, season, tmp_path):
    others = [
        League(4, 3, seed=5),
        folders["statsbomb"].parent / "statsbomb" / "events" / "20001.json",
    ]
    with pytest.raises(PitchMambaError, match="already fitted"):
        train(season, tmp_path / "no", [*QUICK, f"init={run.folder}", "split.train=0.3"])
    with pytest.raises(PitchMambaError, match="do not fit"):
        train(
            League(10, 1, seed=6),
            tmp_path / "no",
            [*QUICK, f"init={run.folder}", "model.frame.width=64"],
        )
    tuned = train(
        others,
        tmp_path / "tuned",
        [
            *QUICK,
            f"init={run.folder}",
            "trainer.fine_tuning_rate=1e-9",
            "split.train=0.6",
            "split.validation=0.2",
        ],
        report=False,
    )
    torch.testing.assert_close(tuned.network.event_input.weight, run.network.event_input.weight)
    assert predict(tuned, season.subset(season.entries[:1]))["split"][0] == "train"
    assert "is not new" in audit(tuned, season, matches=1, moments=1).findings[0]


@pytest.mark.parametrize(
    ("source", "overrides", "rate"),
    [
        ("wyscout", [], 0.012 * (2 / 9) ** 2),
        ("wyscout", ["trainer.fine_tuning_rate=1"], 1),
        ("statsbomb", [], 0.012),
    ],
)
def test_fine_tuning_is_gentle_only_on_a_known_kind_of_data(run, folders, source, overrides, rate):
    matches = load(folders[source])
    matches = matches.subset(matches.entries[:2])
    assert shared_rate(compose(overrides), run, matches) == pytest.approx(rate)


def test_fine_tuning_that_only_harms_keeps_the_starting_weights(run, tmp_path, caplog):
    settings = [*QUICK, f"init={run.folder}", "trainer.fine_tuning_rate=1"]
    tuned = train(League(10, 1, seed=6), tmp_path / "tuned", settings, report=False)
    assert tuned.network.event_input.weight.equal(run.network.event_input.weight)
    assert "its weights are kept" in caplog.text


def test_runs_that_start_together_share_a_new_mlflow_store(tmp_path):
    script = (
        "import pathlib, sys, mlflow; from pitchmamba.pipeline.run.config import compose;"
        "from pitchmamba.pipeline.run.journal import Journal;"
        "print(flush=True); input(); Journal(compose(), pathlib.Path(sys.argv[1]))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    both = [subprocess.Popen([sys.executable, "-c", script, tmp_path / n], **pipes) for n in "ab"]
    for process in both:
        process.stdout.readline()
    for process in both:
        process.stdin.write(b"\n")
        process.stdin.close()
    assert [process.wait(200) for process in both] == [0, 0]


def test_a_run_without_positions_gives_their_features_no_weight(run, season):
    unused = ~run.batch(season[0]).frames.nodes.features.any(0).any(0)
    framed = [
        i for i, (_, feature) in enumerate(columns_of("node", 23)) if feature.needs == "positions"
    ]
    assert unused[framed].all()
    for layer in (run.network.node_input, run.network.opening_heads.own):
        assert (~layer.weight.any(0)).nonzero()[:, 0].tolist() == framed


def test_refit_uses_every_match(folders, season, tmp_path):
    run = train(
        folders["wyscout"], tmp_path / "run", [*QUICK, "trainer.max_epochs=1", "split.refit=true"]
    )
    assert run.record["actions"] == sum(info.actions for info in season.infos)
    assert run.split.count("test") == 0
    assert run.calibration.temperatures


def test_mlflow_holds_the_settings_the_figures_and_the_plots(demo_run):
    from mlflow import MlflowClient

    client, run_id = (
        MlflowClient(f"sqlite:///{demo_run.folder.parent / 'mlflow.db'}"),
        demo_run.record["mlflow_run_id"],
    )
    recorded, result = (
        client.get_run(run_id),
        json.loads((demo_run.folder / "metrics.json").read_text()),
    )
    assert (recorded.info.status, recorded.data.params["model.frame.encoder"]) == (
        "FINISHED",
        "gmn",
    )
    assert recorded.data.metrics["test_type_nll"] == result["tasks"]["type"]["model"]["nll"]["mean"]
    assert len(client.get_metric_history(run_id, "val_loss")) == len(demo_run.record["history"])
    assert len(client.list_artifacts(run_id, "plots")) == 3


def test_each_data_set_is_split_in_its_own_order(folders):
    both = load([folders["wyscout"], League(20, 0.5, seed=7)])  # the first ends ten days sooner
    own = [
        part for part, entry in zip(parts(both), both.entries, strict=True) if not entry.data_set
    ]
    assert ("".join(own), parts(both).count("T")) == (".......vTT", 6)


def test_an_update_scores_the_new_matches_and_then_learns_them(run, folders, tmp_path):
    grown = simulate(tmp_path / "data", 13, 8, seed=1)
    new = update(run.folder, grown, tmp_path / "new")
    before = json.loads((new.folder / "before.json").read_text())
    assert [match["game_id"] for match in before["data"]["matches"]] == ["20010", "20011", "20012"]
    assert (
        "".join(new.split.part_of(info)[0] for info in load(grown).infos) == "t" * 9 + "v" + "t" * 3
    )
    later = simulate(tmp_path / "later", 2, 8, seed=2)
    old_loss, new_loss = (
        evaluate(r, later, audit=False, out=tmp_path)["tasks"]["type"]["model"]["nll"]["mean"]
        for r in (run, new)
    )
    assert new_loss < old_loss + 0.01
    assert audit(new, matches=1, moments=1).findings == []
    with pytest.raises(PitchMambaError, match="no match that is new"):
        update(new, grown, tmp_path / "again")
