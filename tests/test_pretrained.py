"""The weights that ship with the package."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from support import SAMPLES

from pitchmamba.data import PitchMambaError, load, spadl
from pitchmamba.pipeline import (
    Live,
    evaluate,
    inspect,
    load_run,
    options,
    predict,
    ratings,
    replay,
    scout,
)
from pitchmamba.pipeline.cli import main
from pitchmamba.pipeline.run.migrations import FORMAT_VERSION
from pitchmamba.pipeline.training.starting import settled


def test_it_is_small_and_saw_only_the_three_leagues():
    run = load_run("pretrained")
    assert sum(path.stat().st_size for path in run.folder.iterdir()) < 10e6
    assert run.record["data"] == ["wyscout-germany", "wyscout-italy", "wyscout-spain"]
    assert len(run.split.members) == 306 + 380 + 380
    with pytest.raises(PitchMambaError, match="name the data"):
        evaluate(run)


@pytest.mark.parametrize("as_table", [False, True])
def test_it_predicts_a_real_match_of_strangers(as_table):
    """Leicester against Liverpool, from the raw feed and as a plain SPADL frame."""
    data = load(SAMPLES / "wyscout_events_v2.json")
    table = predict("pretrained", data[0].actions if as_table else data)
    chances = [row[f"p_type_{row['type_name']}"] for row in table.iter_rows(named=True)]
    passes = table.filter(pl.col("type_name").is_in(spadl.TYPES[:2])).drop_nulls("end_x")
    assert table["split"][0] == "new"
    assert -np.log(chances).mean() < 0.55  # frequencies give 1.3
    assert (
        np.hypot(
            passes["end_x"] - passes["pass_end_x"], passes["end_y"] - passes["pass_end_y"]
        ).mean()
        < 18
    )


@pytest.mark.parametrize("name", ["statsbombpy", "whoscored"])
def test_another_providers_habits_are_read_off_the_match_itself(name, real_data):
    data = load(real_data("samples") / name)
    losses = []
    for given in (data, data[0].actions.drop("action_id")):
        table = predict("pretrained", given)
        losses.append(
            -np.log([row[f"p_type_{row['type_name']}"] for row in table.to_dicts()]).mean()
        )
    assert max(losses) < 0.65 and abs(losses[0] - losses[1]) < 0.06


def test_a_run_refuses_a_feed_that_it_cannot_be_trusted_on(run, tmp_path):
    real, careful = SAMPLES / "wyscout_events_v2.json", load_run(run.folder)
    calls = [predict, options, inspect, ratings, lambda run, data: scout(run, data, 1612)]
    calls.append(lambda run, data: [*map(Live(run).send, replay(load(data)[0]))])
    for call in calls:
        with pytest.raises(PitchMambaError, match="cannot be trusted here"):
            call(careful, real)
    with pytest.raises(PitchMambaError, match="off by"):
        predict(careful, load(real)[0].actions)
    assert (
        main(["predict", str(run.folder), str(real), "--out", str(tmp_path / "p.csv"), "--anyway"])
        == 0
    )


@pytest.mark.parametrize(
    ("overrides", "init", "said"),
    [
        ([], "pretrained", "shipped weights."),
        (["graph.positions=false", "model.dropout=0"], "pretrained", "shipped weights."),
        (["model=gnn"], None, "another model.frame"),
        (["init=null"], None, "from scratch."),
    ],
)
def test_training_starts_from_them_unless_it_cannot(season, overrides, init, said):
    config, _, sentence = settled(overrides, FORMAT_VERSION, season)
    assert (config.init, config.graph.habits, said in sentence) == (init, bool(init), True)


def test_training_does_not_start_from_them_on_matches_that_they_saw(season):
    first, seen = season.entries[0], load_run("pretrained").split.members[0]
    copy = replace(first, info=replace(first.info, fingerprint=seen.fingerprint))
    assert "seen 1 of these" in settled([], FORMAT_VERSION, season.subset([copy]))[2]
