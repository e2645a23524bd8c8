"""Run folders that earlier releases wrote.

Each archive holds a simulated league with 360 frames, the settings of a tiny model, its finished run
with trees and metrics, its last forecasts, and the same run killed in its second epoch.
"""

import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
import torch
from support import forecasts

from pitchmamba.pipeline import evaluate, load_run, predict, train, train_or_load
from pitchmamba.pipeline.training import fit
from pitchmamba.pipeline.training.starting import settled


@pytest.fixture(params=[1, 2])
def settings(tmp_path, monkeypatch, request):
    with tarfile.open(
        Path(__file__).parent / "stored" / f"format-{request.param}.tar.xz"
    ) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("settings.json").read_text())


def test_a_finished_run_predicts_and_scores_as_it_did(settings):
    stored = json.loads(Path("finished/metrics.json").read_text())["tasks"]["receiver"]
    run = train_or_load("data", "finished", settings)
    np.testing.assert_allclose(
        forecasts(predict(run, "data"))[-40:], np.load("forecasts.npy"), atol=1e-5
    )
    scores = evaluate(run, "data", audit=False)["tasks"]["receiver"]
    for name in ("model", "LightGBM"):
        assert scores[name]["nll"]["mean"] == pytest.approx(stored[name]["nll"]["mean"], abs=1e-4)


def test_an_unfinished_run_resumes(settings, monkeypatch):
    step, epochs = fit.Learner.training_step, set()

    def counted(self, *args):
        epochs.add(self.current_epoch)
        return step(self, *args)

    monkeypatch.setattr(fit.Learner, "training_step", counted)
    start = torch.load("unfinished/unfinished/fit.ckpt")["state_dict"]["average.event_input.weight"]
    resumed, old = train("data", "unfinished", settings, report=False), load_run("finished")
    assert epochs == {1}
    assert resumed.record["history"][0]["val_loss"] == old.record["history"][0]["val_loss"]
    # Dropout draws other numbers than it did, so the weights go the same way and not to the same place.
    end = old.network.event_input.weight
    assert (resumed.network.event_input.weight - end).abs().mean() < 0.3 * (
        start - end
    ).abs().mean()


def test_a_run_that_began_from_the_weights_shipped_then_keeps_their_players_and_settings(season):
    config, start, _ = settled(["init=pretrained"], 2, season)
    assert (config.graph.habits, config.model.chances) == (False, False)
    assert start.split.count("train") == 1023 and len(start.vocabulary.players) > 1000
