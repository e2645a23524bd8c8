"""Fits how far other kinds of feed differ from what pretrained weights have learned, into their run.

    python benchmarks/allowances.py RUN --data FOLDER

FOLDER holds statsbomb-euro2020, Opta's matches in "opta", and other providers' in "other".
"""

import argparse
from dataclasses import replace
from pathlib import Path

import torch

from pitchmamba import load, load_run
from pitchmamba.models.inputs import Allowances
from pitchmamba.pipeline.features.messages import without_positions
from pitchmamba.pipeline.inference.links import links

#: How many rows' worth of doubt hold each constant near zero.
PULL = 20.0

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
    print(*fitted.items(), sep="\n")
    run.featuriser = replace(featuriser, declared=replace(featuriser.declared, allowances=fitted))
    run.record["data"] = [Path(name).name for name in run.record["data"]]
    run.save(arguments.run)
