"""Figures against independent calculations, and the report in a browser."""

import json
import shutil

import numpy as np
import polars as pl
import pytest
import torch
from support import edited

from pitchmamba.data import PitchMambaError
from pitchmamba.data.simulator import League
from pitchmamba.pipeline import evaluate, predict
from pitchmamba.pipeline.features.heads import CHAIN
from pitchmamba.pipeline.inference.links import Link
from pitchmamba.pipeline.research.bench import f1_scores
from pitchmamba.pipeline.run.calibration import Calibration
from pitchmamba.pipeline.scoring import metrics
from pitchmamba.pipeline.training.calibrate import fit_link


def test_figures_follow_from_the_prediction_table(run, season):
    tasks = json.loads((run.folder / "metrics.json").read_text())["tasks"]
    table = (
        predict(run, season)
        .filter(split="test")
        .with_columns(next=pl.col("type_name").shift(-1).over("game_id", "period_id"))
    )
    rows, passes = table.to_dicts(), table.filter(pl.col("type_name").is_in(["pass", "cross"]))
    expected = {
        ("type", "nll"): [-np.log(row[f"p_type_{row['type_name']}"]) for row in rows],
        ("type", "top1"): [row["pred_type"] == row["type_name"] for row in rows],
        ("next_type", "nll"): [
            -np.log(row[f"next_p_type_{row['next']}"]) for row in rows if row["next"]
        ],
        ("pass_end", "distance_m"): np.hypot(
            passes["end_x"] - passes["pass_end_x"], passes["end_y"] - passes["pass_end_y"]
        ),
        ("receiver", "nll"): [
            -np.log(
                {c["player_id"]: c["p_pass"] for c in row["candidates"]}.get(
                    row["receiver_id"], 1e-4
                )
            )
            for row in passes.to_dicts()
            if row["receiver_id"]
        ],
    }
    for (task, metric), values in expected.items():
        figure = tasks[task]["model"][metric]
        assert (figure["mean"], figure["rows"]) == (
            pytest.approx(np.mean(np.array(values)), rel=1e-4),
            len(values),
        )


def test_class_scores_by_hand():
    scores = metrics.class_scores(np.array([[0.4, 0.4, 0.2]] * 4), np.array([0, 2, -1, -2]))
    np.testing.assert_allclose(scores["nll"], -np.log([0.4, 0.2, np.nan, 1e-4]))
    np.testing.assert_array_equal(scores["top1"], [0, 0, np.nan, 0])  # a tie counts against
    assert scores["brier"][0] == pytest.approx(0.36 + 0.16 + 0.04)


def test_calibration_error_and_auc():
    from sklearn.metrics import f1_score, roc_auc_score

    random = np.random.default_rng(0)
    chance = random.uniform(0.2, 0.8, 200_000).round(2)
    happened = random.random(len(chance)) < chance
    assert metrics.reliability(chance, happened)["ece"] < 0.005
    assert metrics.reliability(chance + 0.1, happened)["ece"] == pytest.approx(0.1, abs=0.005)
    assert metrics.roc_auc(chance, happened) == pytest.approx(roc_auc_score(happened, chance))
    truth, guess = random.integers(4, size=(2, 50))
    np.testing.assert_allclose(
        f1_scores(truth, guess, range(5)),
        f1_score(truth, guess, labels=range(5), average=None, zero_division=0),
    )


def test_a_true_distribution_covers_what_it_says():
    random = np.random.default_rng(0)
    grid = random.dirichlet(np.full(35 * 34, 0.02))
    cells = random.choice(len(grid), 4000, p=grid)
    places = (np.stack(np.divmod(cells, 34), 1) + 0.5) * (3, 2)
    scores = metrics.place_scores(np.tile(grid.reshape(35, 34), (4000, 1, 1)), places, random)
    assert [scores[f"cover_{level}"].mean() for level in (50, 80, 90)] == pytest.approx(
        [0.5, 0.8, 0.9], abs=0.02
    )
    assert scores["energy_m"].mean() == pytest.approx(
        np.linalg.norm(places - places[::-1], axis=1).mean() / 2, rel=0.06
    )


def test_intervals_resample_whole_matches():
    figure = metrics.estimate(500 * np.random.default_rng(0).normal(size=40), np.full(40, 500))
    assert 0.35 < figure["high"] - figure["low"] < 0.8


def test_another_league_other_runs_and_trees(demo_run, run, tmp_path):
    ours = shutil.copytree(demo_run.folder, tmp_path / "run")
    result = evaluate(ours, League(3, 10, seed=7), compare=[run], audit=False, trees=True)
    receiver = result["tasks"]["receiver"]
    rival = f"run {run.folder}"
    assert receiver[rival]["model_gain"]["mean"] == pytest.approx(
        receiver[rival]["nll"]["mean"] - receiver["model"]["nll"]["mean"], abs=1e-4
    )
    assert receiver[rival]["model_gain"]["low"] > 0
    for task in ("type", "receiver", "next_type"):
        nll = {name: figures["nll"]["mean"] for name, figures in result["tasks"][task].items()}
        assert nll["LightGBM"] < nll["Markov"] < nll["frequency"]
    assert (
        evaluate(ours, League(3, 10, seed=7), audit=False)["tasks"]["receiver"]["LightGBM"]
        == receiver["LightGBM"]
    )


def test_fitted_matches_are_never_scored(run, season):
    with pytest.raises(PitchMambaError, match="none can be scored"):
        evaluate(run, season.subset(season.entries[:8]))


def test_calibration_mends_a_type_that_is_favoured():
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(40_000, 4, generator=generator) + torch.tensor([3.0, 0, 0, 0])
    truth = torch.multinomial(logits.softmax(1), 1, generator=generator)[:, 0]
    favoured, calibration = logits + torch.tensor([0, 0.5, 0, 0]), Calibration()
    fit_link(calibration, Link(CHAIN[0], favoured, truth))
    shares = truth.bincount() / len(truth)
    assert favoured.softmax(1).mean(0)[1] > 1.3 * shares[1]
    mended = calibration.apply("type", favoured).softmax(1).mean(0)
    torch.testing.assert_close(mended, shares, rtol=0.03, atol=0)


def test_the_report_in_a_browser(run, folders, tmp_path, page):
    name = "<img src=x onerror=alert(1)> & Sons"
    folder = edited(
        folders["wyscout"],
        tmp_path / "data",
        "teams.json",
        lambda teams: [team | {"name": name} for team in teams],
    )
    evaluate(run, folder, out=tmp_path)
    page.goto((tmp_path / "report.html").as_uri())
    assert page.locator("h2").first.inner_text() == "Verdict"
    assert "Leakage audit passed" in page.locator("#verdict").inner_text()
    assert "Simulated data" in page.locator("#verdict").inner_text()
    assert page.evaluate("[...document.images].map(i => i.naturalWidth > 500)") == [True] * 3
    page.click("#matches summary")
    assert name in page.locator("#matches").inner_text()
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
