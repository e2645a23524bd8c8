"""Makes the two small files of facts that pretraining reads.

    python benchmarks/facts.py --data FOLDER

FOLDER holds wyscout-germany, statsbomb-euro2020, and in "opta" any whole matches of Opta's events.
``habits.json`` counts which type follows which, for each of the three. ``geometry.json`` holds linear
formulas fitted on the tournament's frames: who receives, what arrives, what scores, and how much xG a
completed pass leads to, with and without knowing how free its receiver is.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import orjson
import torch
from torch import Tensor
from torch.nn import functional as F

from pitchmamba.data import Dataset, load
from pitchmamba.pipeline import Run
from pitchmamba.pipeline.features import habits
from pitchmamba.pipeline.features.labels import VALUE_HORIZON
from pitchmamba.pipeline.inference.aims import strays
from pitchmamba.pipeline.run.config import compose
from pitchmamba.pipeline.training.invented import FORMULAS

TERMS = {
    "receives": "distance near cos sideways progress width along[0] momentum[0] from_origin "
    "lane_openness lane_wide lane_angle lane_blockers screened beside_angle presser_along space "
    "support offside unseen_near",
    "arrives": "1 distance cos goal_near space lane_angle lane_blockers offside",
    "scores": "1 log_distance angle header free_kick blocked open pressed keeper_out",
    "leads": "1 x goal_near in_box progress space crowd",
    "leads_anywhere": "1 x goal_near in_box progress",
}
RUN = Run.untrained(compose(["init=null"]))


def counts(matches: Dataset) -> list[list[int]]:
    return np.sum(
        [habits.counts_of(RUN.featuriser.prepare(m).messages) for m in matches], 0
    ).tolist()


def columns(name: str, block: str, features: Tensor) -> Tensor:
    names = ["1", *RUN.network.sizes.features[block]]
    return F.pad(features, (1, 0), value=1)[
        ..., [names.index(term) for term in TERMS[name].split()]
    ]


def examples(matches: Dataset) -> dict[str, list[Tensor]]:
    """Each formula's inputs, its labels, and which candidates exist."""
    parts = defaultdict(list)
    for match in matches:
        batch = RUN.batch(match)
        frames, true, labels = batch.frames, batch.choices, batch.labels
        mates = F.pad(
            frames.nodes.features[:, 1:11], (0, 0, 0, max(0, 11 - frames.nodes.side.shape[1]))
        )
        exists = torch.arange(10) < frames.candidates[:, None]
        passes = torch.from_numpy(labels["open_pass"] & (batch.graphs.notes["framed"] > 0))
        received = passes & (true["pick"] >= 0) & (true["pick"] < 10)
        parts["receives"].append(
            (columns("receives", "node", mates)[received], true["pick"][received], exists[received])
        )
        start = frames.nodes.place[:, :1]
        off, nearest = (
            strays(frames.nodes.place[:, 1:11] - start, true["end"][:, None] - start, exists)
            .masked_fill(~exists, 99)
            .min(1)
        )
        failed = passes & (true["succeeded"] == 0) & (off < 3)
        target = mates[torch.arange(len(mates)), true["pick"].where(received, nearest)]
        parts["arrives"].append(
            (
                columns("arrives", "node", target)[received | failed],
                received[received | failed].float(),
            )
        )
        xg, team = true["provider_xg"][:, 0].nan_to_num().numpy(), batch.graphs.notes["team"]
        ahead = sum(np.roll(xg, -n) * (np.roll(team, -n) == team) for n in range(1, VALUE_HORIZON))
        forward = received & (target[:, RUN.network.sizes.features["node"].index("x")] > 0.6)
        for name in ("leads", "leads_anywhere"):
            worth = torch.as_tensor(ahead).float().clamp(max=1)
            parts[name].append((columns(name, "node", target)[forward], worth[forward]))
        shots = true["provider_xg"][:, 0].isfinite() & torch.from_numpy(
            batch.graphs.taken["penalty"] == 0
        )
        soft = torch.lerp(true["xg"], true["provider_xg"], 0.7)[shots, 0]
        parts["scores"].append((columns("scores", "shot", batch.endings.shots)[shots], soft))
    return {
        name: [torch.cat(each) for each in zip(*pieces, strict=True)]
        for name, pieces in parts.items()
    }


def fitted(
    name: str, inputs: Tensor, labels: Tensor, exists: Tensor | None = None
) -> dict[str, float]:
    weights = torch.zeros(inputs.shape[-1], requires_grad=True)
    search = torch.optim.LBFGS([weights], max_iter=300, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        search.zero_grad()
        logits = inputs @ weights
        if exists is None:
            value = F.binary_cross_entropy_with_logits(logits, labels)
        else:
            value = F.cross_entropy(logits.masked_fill(~exists, -1e4), labels)
        value.backward()
        return value

    search.step(loss)
    print(f"{name}: loss {loss().item():.3f} on {len(labels):,} rows")
    return {
        term: round(w, 3) for term, w in zip(TERMS[name].split(), weights.tolist(), strict=True)
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data
    sets = {"wyscout": "wyscout-germany", "statsbomb": "statsbomb-euro2020", "opta": "opta"}
    matches = {provider: load(folder / name) for provider, name in sets.items()}
    habits.SHIPPED.write_bytes(
        orjson.dumps({provider: counts(some) for provider, some in matches.items()})
    )
    formulas = {
        name: fitted(name, *parts) for name, parts in examples(matches["statsbomb"]).items()
    }
    FORMULAS.write_bytes(orjson.dumps(formulas, option=orjson.OPT_INDENT_2))
