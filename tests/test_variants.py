"""Every variant is causal, streams, and learns; and the study and protocols run."""

import itertools
from importlib.resources import files

import numpy as np
import pytest
import torch
import yaml
from support import QUICK, assert_same_forecasts, forecasts, live_table, untrained

from pitchmamba.data import load
from pitchmamba.data.providers.wyscout_actions import TAGS
from pitchmamba.pipeline import Live, predict, replay
from pitchmamba.pipeline.audits.flow import gradient_leaks
from pitchmamba.pipeline.inference.links import links
from pitchmamba.pipeline.research import study
from pitchmamba.pipeline.research.bench import bench
from pitchmamba.pipeline.research.protocols import openstarlab_class
from pitchmamba.pipeline.research.study_report import write_results
from pitchmamba.pipeline.run.config import compose

CONF = files("pitchmamba.conf")
VARIANTS = yaml.safe_load((CONF / "study" / "variants.yaml").read_text())


@pytest.fixture(scope="module")
def data(league):
    return league.subset(league.entries[:1])


@pytest.fixture(scope="module")
def usual(data):
    return forecasts(predict(untrained(), data))


@pytest.mark.parametrize("name", VARIANTS)
def test_variant(name, data, folders, usual):
    run = untrained(*VARIANTS[name])
    assert not list(gradient_leaks(run, data[0], [20]))
    table, live = predict(run, data), live_table(Live(run), itertools.islice(replay(data[0]), 25))
    assert_same_forecasts(
        live.select(c for c in table.columns if c in live.columns), table[: live.height]
    )
    if name not in ("GMN", "trained on 10", "memory 100"):
        assert not np.allclose(forecasts(table), usual, atol=1e-4)

    network, batch = run.network.train().requires_grad_(), run.batch(load(folders["statsbomb"])[0])
    with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
        sum(link.nll() for link in links(network, run.featuriser.heads, batch).values()).backward()
    idle = [
        n for n, p in network.named_parameters() if p.grad is None or not p.grad.isfinite().all()
    ]
    assert [n for n in idle if name != "no positions" or ".pairs." not in n] == []


def test_every_shipped_config_builds():
    for group in ("model", "experiment"):
        for file in (CONF / group).iterdir():
            assert compose([f"{group}={file.stem}"]).model.frame.width > 0
    assert compose(["experiment=quick"]).trainer.max_epochs == 2
    assert all(
        study.read_grid(file.stem) for file in (CONF / "study").iterdir() if file.stem != "variants"
    )


def test_cells_share_a_folder_only_if_their_settings_are_the_same(tmp_path):
    sections = {
        title: {"data": "demo", "variants": ["GMN"], "overrides": [f"model.dropout={dropout}"]}
        for title, dropout in (("one", 0.1), ("the same", 0.1), ("another", 0.2))
    }
    (tmp_path / "grid.yaml").write_text(yaml.safe_dump({"sections": sections}, sort_keys=False))
    one, same, other = (cell.name for cell in study.read_grid(str(tmp_path / "grid.yaml")))
    assert one == same != other


def test_a_study_matches_sizes_pairs_and_resumes(folders, tmp_path, monkeypatch):
    section = {
        "data": str(folders["wyscout"]),
        "variants": ["GMN", "no backbone"],
        "matches": [3],
        "overrides": [*QUICK, "split.train=0.5", "split.validation=0.3"],
    }
    (tmp_path / "grid.yaml").write_text(yaml.safe_dump({"sections": {"Backbones": section}}))
    first = study.study(str(tmp_path / "grid.yaml"), tmp_path / "out").read_text()
    rows = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in first.splitlines()
        if line.startswith(("| GMN", "| no"))
    ]
    weights = [int(row[-2].replace(",", "")) for row in rows]
    assert weights[1] == pytest.approx(weights[0], rel=0.02)
    assert (" to " in rows[0][3], " to " in rows[1][3]) == (False, True)
    assert "(simulated data)" in first
    monkeypatch.setattr(study, "_run_cell", None)
    assert study.study(str(tmp_path / "grid.yaml"), tmp_path / "out").read_text() == first


def test_a_study_reports_every_seed(tmp_path):
    def cell(nll, ece):
        tasks = ("type", "receiver", "pass_end", "next_type")
        return {
            "section": "Seeds",
            "variant": "GMN",
            "training_matches": 9,
            "simulated": True,
            "weights": 1,
            "actions_per_s": 1000 * nll,
            "ece": {"type": ece, "receiver": None},
            "by_match": dict.fromkeys(tasks, ([10 * nll] * 3, [10] * 3)),
        }

    write_results(tmp_path, [cell(1, 0.01), cell(2, 0.01), cell(3, 0.04)])
    assert "| 2.0000 ± 1.0000 | 0.020 | 1 | 2,000 |" in (tmp_path / "results.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("kind", "subtype", "tags", "end_x", "expected"),
    [
        (8, 80, [], 50, "short_pass"),
        (3, 34, [], 60, "long_pass"),
        (8, 84, [], 60, None),
        (1, 12, [502], 10, "dribble"),
        (1, 10, [], 10, "dribble"),
        (7, 72, [1401], 10, None),
        (10, 100, [101], 0, "goal"),
        (3, 35, [101], 0, "shot"),
    ],
)
def test_openstarlab_classes(kind, subtype, tags, end_x, expected):
    place = {"x": 10, "y": 50, "end_x": end_x, "end_y": 50}
    bits = sum(TAGS[tag] for tag in tags)
    event = {"event": kind, "subtype": subtype, "team": 1, "tags": bits, **place}
    assert openstarlab_class(event, {"team": 1}) == expected


def test_protocols_run_end_to_end(folders, tmp_path):
    from pitchmamba.data.simulator import simulate

    for seed, league in enumerate(("england", "spain", "germany", "italy")):
        simulate(tmp_path / f"wyscout-{league}", 5, 4, seed)
    tables = list(bench([], tmp_path, tmp_path / "out", [*QUICK, "trainer.max_epochs=3"]))
    accuracy = [{row[0].text: float(row[1].text) for row in table.rows} for table in tables]
    assert [len(figures) for figures in accuracy] == [3, 3, 3]
    assert all(0.4 < figures["model"] < 0.9 for figures in accuracy)
