"""What several test files share."""

import json
import os
import shutil
from importlib.resources import files
from pathlib import Path

import numpy as np
import polars as pl
import torch

from pitchmamba.data.simulator import League
from pitchmamba.pipeline.run.config import compose
from pitchmamba.pipeline.run.run import Run

QUICK = [
    "init=null",
    "trainer.max_epochs=2",
    "trainer.periods_per_batch=2",
    "trainer.progress=false",
    "tracking.enabled=false",
    "trainer.precision=32-true",
]
SMALL_LEAGUE = League(matches=2, minutes=4, seed=3)
SAMPLES = Path(str(files("kloppy") / "tests" / "files"))
#: A script that takes a data set's name and a folder, and writes the set there.
SHARED = Path(
    os.environ.get("PITCHMAMBA_TEST_DATA", Path(__file__).parents[2] / "shared" / "data" / "unpack")
)
GIVEN_THE_CHOICE = "xg", "xpass"
OUTCOMES = ("type_name", "result_name", "end_x", "end_y", "receiver_id")


def untrained(*overrides):
    """Random weights, which depend on every input and so show any leak."""
    return Run.untrained(compose(overrides))


def forecasts(table, question=None):
    """The predicted numbers: chances as they are, and metres and seconds in hundreds."""
    second = [c for c in table.columns if c.startswith("next_") or c.endswith("_after")]
    names = [
        c
        for c in table.columns
        if c not in GIVEN_THE_CHOICE
        and table[c].dtype == pl.Float32
        and question != ("first" if c in second else "second")
    ]
    numbers = [table[c].to_numpy() / (100 if c.endswith(("_x", "_y", "_s")) else 1) for c in names]
    if question != "second":
        for field in ("p", "p_pass"):
            chances = table["candidates"].list.eval(pl.element().struct.field(field))
            numbers += [
                chances.list.get(i, null_on_oob=True).fill_null(0).to_numpy() for i in range(12)
            ]
    return np.column_stack(numbers)


def assert_same_forecasts(one, other, question=None, atol=1e-4):
    np.testing.assert_allclose(
        forecasts(one, question), forecasts(other, question), atol=atol, rtol=0
    )
    for name in GIVEN_THE_CHOICE * (question != "first"):
        ours, theirs = (table[name].cast(pl.Float32) for table in (one, other))
        np.testing.assert_allclose(ours, theirs, atol=atol, rtol=0)


def edited(folder, target, name, edit):
    """A copy of the folder in which one JSON file has been changed."""
    if not target.exists():
        shutil.copytree(folder, target)
    document = json.loads((target / name).read_text(encoding="utf-8"))
    (target / name).write_text(json.dumps(edit(document) or document))
    return target


def outputs_and_gradients(function, inputs):
    outputs = function()
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    generator = torch.Generator().manual_seed(0)
    loss = sum((o * torch.randn(o.shape, generator=generator).to(o.device)).sum() for o in outputs)
    return [*outputs, *torch.autograd.grad(loss, inputs, materialize_grads=True)]


def assert_same_function(fast, slow, inputs, tolerance=2e-4):
    for ours, oracle in zip(*(outputs_and_gradients(f, inputs) for f in (fast, slow)), strict=True):
        scale = max(1.0, oracle.abs().max().item()) if oracle.numel() else 1
        torch.testing.assert_close(ours.float(), oracle.float(), atol=tolerance * scale, rtol=0)


def live_table(live, messages):
    """Both answers for each action, as one row."""
    answers = [answer for answer in map(live.send, messages) if answer]
    table = pl.DataFrame(
        [begun | ended for begun, ended in zip(answers[::2], answers[1::2], strict=False)],
        infer_schema_length=None,
    )
    return table.with_columns(pl.col(pl.Float64).cast(pl.Float32))


def most_on_the_pitch(match):
    """Of one team at any action. Each actor must be among them."""
    playing = set(match.players.filter("starter")["team_id", "player_id"].rows())
    changes, most = match.changes.rows_by_key("action_id"), 0
    for action, actor in enumerate(match.actions["team_id", "player_id"].rows()):
        for team, leaves, enters in changes.get(action, ()):
            playing = (playing - {(team, leaves)} | {(team, enters)}) - {(team, None)}
        assert actor in playing or actor[1] is None
        most = max(most, sum(team == actor[0] for team, _ in playing))
    return most
