"""Fits how far other kinds of feed differ from what pretrained weights have learned, into their run.

    python benchmarks/allowances.py RUN --data FOLDER

FOLDER holds statsbomb-euro2020, Opta's matches in "opta", and other providers' in "other".
All are fitted by likelihood. Those of the types and the end are then moved until the likeliest type is
right as often as it says, and 90% regions hold 90% of passes.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from pitchmamba import Dataset, Run, load, load_run
from pitchmamba.models.inputs import Allowances
from pitchmamba.pipeline.features.messages import without_positions
from pitchmamba.pipeline.inference.links import links
from pitchmamba.pipeline.scoring.sheet import MODEL, rows_of, score_matches

#: How many rows' worth of doubt hold each constant near zero.
PULL = 20.0
BY_COVERAGE = "type", "next_type", "end"


def allowing(run: Run, allowances: dict[str, dict[str, float]], positions: bool = True) -> Run:
    featuriser = run.featuriser
    declared, graph = (
        replace(featuriser.declared, allowances=allowances),
        replace(featuriser.graph, positions=positions),
    )
    return replace(run, featuriser=replace(featuriser, declared=declared, graph=graph))


def gaps(run: Run, matches: Dataset) -> np.ndarray:
    sheet = score_matches(run, matches)
    inside, passes = np.sum(sheet.totals["pass_end", MODEL, "conformal_90"], 0)
    told = (rows_of(sheet.chances[task, MODEL]) for task in BY_COVERAGE[:2])
    return np.array(
        [*((p.max(1) - (p.argmax(1) == true)).mean() for p, true in told), inside / passes - 0.9]
    )


def cover(run: Run, fitted: dict[str, dict[str, float]], kind: str, matches: Dataset) -> None:
    """In place, by two steps of the secant method."""
    tried = [np.array([fitted[kind][name] for name in BY_COVERAGE])]
    found = [gaps(allowing(run, fitted, kind == "frames"), matches)]
    step = -0.1 * np.sign(found[0])
    for _ in range(2):
        tried.append(tried[-1] + step)
        fitted[kind] |= zip(BY_COVERAGE, tried[-1].tolist(), strict=True)
        found.append(gaps(allowing(run, fitted, kind == "frames"), matches))
        step = (-found[-1] * (tried[-1] - tried[0]) / (found[-1] - found[0])).clip(-0.4, 0.4)
    fitted[kind] |= zip(BY_COVERAGE, (tried[-1] + step).round(3).tolist(), strict=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--data", type=Path, required=True)
    arguments = parser.parse_args()
    run = load_run(arguments.run)
    featuriser, euro = run.featuriser, load(arguments.data / "statsbomb-euro2020")
    matches = [featuriser.prepare(match) for match in euro.subset(euro.entries[::5])]
    matches[::2] = [m._replace(messages=without_positions(m.messages)) for m in matches[::2]]
    matches += [
        featuriser.prepare(m) for name in ("opta", "other") for m in load(arguments.data / name)
    ]
    batches = [featuriser.batch(match.periods()) for match in matches]
    heads = [head for head in featuriser.heads if head.name in Allowances._fields]
    free = torch.tensor([kind not in ("", *run.split.providers) for kind in featuriser.kinds])
    values = torch.zeros(len(free), len(Allowances._fields))
    # The losses of the seven heads are apart, and nearly quadratic, so Newton's steps do.
    for _ in range(4):
        slope, curve = PULL * values.flatten(), PULL * torch.eye(values.numel())
        for batch in batches:
            kinds = torch.from_numpy(featuriser.kinds_of_feed(batch.graphs.notes)) * free
            each = (kinds @ values).requires_grad_()
            told = links(
                run.network, heads, batch._replace(frames=batch.frames._replace(allowances=each))
            )
            for column, name in enumerate(Allowances._fields):
                link = told[name]._replace(
                    prediction=run.calibration.apply(name, told[name].prediction)
                )
                rows = (
                    torch.autograd.grad(link.nll(), each, retain_graph=True)[0][:, [column]] * kinds
                )
                own = slice(column, None, len(Allowances._fields))
                slope[own] += rows.sum(0)
                curve[own, own] += rows.T @ rows
        values = (values.flatten() - torch.linalg.solve(curve, slope)).view_as(values)
    fitted = {
        kind: {name: round(value, 3) for name, value in zip(Allowances._fields, row, strict=True)}
        for kind, row, is_free in zip(featuriser.kinds, values.tolist(), free, strict=True)
        if is_free
    }
    some = euro.subset(euro.entries[::5])
    for kind in ("statsbomb", "opta", "other", "frames"):
        cover(run, fitted, kind, load(arguments.data / kind) if kind in ("opta", "other") else some)
    print(*fitted.items(), sep="\n")
    run = allowing(run, fitted)
    run.record["data"] = [Path(name).name for name in run.record["data"]]
    run.save(arguments.run)
