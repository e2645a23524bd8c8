"""Checks on the network itself, in training mode, where batch statistics would show."""

import copy
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from pitchmamba.data import Match, spadl
from pitchmamba.models.inputs import BEGIN, END, Endings
from pitchmamba.pipeline.features.batch import to_device
from pitchmamba.pipeline.features.records import NOBODY, WIDTH, clone
from pitchmamba.pipeline.inference.links import links
from pitchmamba.pipeline.run.run import Run


def gradient_leaks(run: Run, match: Match, actions: list[int]) -> Iterator[str]:
    """No gradient may flow from a prediction to an input that comes after its moment."""
    network, batch = copy.deepcopy(run.network).train(), to_device(run.batch(match), run.device)
    frames, endings = batch.frames, batch.endings
    # The fused kernels pass no gradient to edges, which are checked by cutting the feed.
    inputs = {
        "event features": frames.events,
        "node features": frames.nodes.features,
        "features of a shot from here": frames.shots,
        "outcome features": endings.features,
        "landing features": endings.landing,
        "features of the shot as taken": endings.shots,
    }
    with torch.enable_grad(), torch.random.fork_rng():
        for values in inputs.values():
            values.requires_grad_()
        told = {
            n: link.prediction for n, link in links(network, run.featuriser.heads, batch).items()
        }
        for action in actions:
            for question, moment in (("first", BEGIN), ("second", END)):
                predictions = (told[h.name] for h in run.featuriser.heads if h.moment == moment)
                outputs = [
                    part for p in predictions for part in (p if isinstance(p, tuple) else [p])
                ]
                total = sum(output[: action + 1].float().sin().sum() for output in outputs)
                assert isinstance(total, Tensor)
                gradients = torch.autograd.grad(
                    total, list(inputs.values()), retain_graph=True, materialize_grads=True
                )
                for name, gradient in zip(inputs, gradients, strict=True):
                    later = action + (
                        question == "second" or not any(inputs[name] is v for v in endings)
                    )
                    if len(rows := gradient[later:].flatten(1).any(1).nonzero()):
                        yield (
                            f"Match {match.info.game_id}, action {action}: a gradient flows from "
                            f"the {question} question to the {name} of action {later + int(rows[0])}."
                        )
                        return


@torch.no_grad()
def own_outcome_leaks(run: Run, match: Match) -> Iterator[str]:
    """A head that judges a choice must not move when what came of that choice is changed."""
    featuriser, prepared = run.featuriser, run.featuriser.prepare(match)
    whole = featuriser.batch(prepared.periods())

    def told(endings: Endings) -> dict[str, Tensor]:
        batch = to_device(whole._replace(endings=endings), run.device)
        return {
            n: link.prediction for n, link in links(run.network, featuriser.heads, batch).items()
        }

    true, others = told(whole.endings), {}
    for part in ("result", "end"):
        outcomes = clone(prepared.messages.outcomes)
        if part == "result":
            outcomes["result"] = np.where(
                outcomes["result"] == spadl.SUCCESS, spadl.FAIL, spadl.SUCCESS
            )
            outcomes["recipient"] = NOBODY
        else:
            outcomes["end_y"] = (outcomes["end_y"] + 23) % WIDTH
        changed = prepared._replace(messages=prepared.messages._replace(outcomes=outcomes))
        others[part] = told(featuriser.batch(changed.periods()).endings)
    for head in featuriser.heads:
        for part in head.blind_to:
            if len(
                rows := (~others[part][head.name].isclose(true[head.name], atol=1e-4)).nonzero()
            ):
                where = f"Match {match.info.game_id}, action {int(rows[0, 0])}"
                yield f"{where}: {head.name} reads the action's own {part}."
