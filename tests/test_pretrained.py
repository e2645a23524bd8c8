"""The weights that ship with the package."""

import numpy as np
import polars as pl
import pytest
from support import SAMPLES

from pitchmamba.data import PitchMambaError, load, spadl
from pitchmamba.pipeline import evaluate, load_run, predict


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
