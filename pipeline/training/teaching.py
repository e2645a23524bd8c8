"""Labels that teach faster than what happened does. Validation and calibration never see them."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pitchmamba.models.inputs import Sizes
from pitchmamba.models.layers import MASKED
from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.labels import VALUE_HORIZON
from pitchmamba.pipeline.features.records import LENGTH, WIDTH
from pitchmamba.pipeline.inference.links import Link
from pitchmamba.pipeline.training.invented import formula

#: How much of a value's label is the model's own value of what came next, and how much of a shot's
#: label is its provider's xG.
_BOOTSTRAP, _PROVIDERS = 0.5, 0.6
#: The next action looks one action further ahead, which is worth about this much more.
_SAME_HORIZON = 0.92
#: From this far out hardly anyone shoots, and a shot is taught to have at most this chance.
_OUT_OF_RANGE_M, _LONG_SHOT = 38.0, 0.012


@torch.no_grad()
def taught(links: dict[str, Link], batch: Batch, sizes: Sizes) -> dict[str, Tensor]:
    if "xg" not in links:
        return {}
    # The frame of a carry teaches as much of who is free as that of the pass which ends it.
    pick = links["pick"].truth.maximum(batch.choices["next_pick"])
    links = links | {"pick": links["pick"]._replace(truth=pick)}
    labels = _by_chances(links, batch) | {"pick": pick}
    return (
        labels | _by_formulas(links, batch, sizes, labels)
        if batch.labels["invented"].any()
        else labels
    )


def _by_formulas(
    links: dict[str, Link], batch: Batch, sizes: Sizes, labels: dict[str, Tensor]
) -> dict[str, Tensor]:
    """On an invented frame, what happened says nothing about the players who were put around it."""
    invented, frames = batch.choices["invented"][:, None] > 0, batch.frames
    pick = links["pick"].prediction
    mates = frames.nodes.features[:, 1 : 1 + pick.shape[1]]
    receives = formula("receives", sizes, "node", mates).masked_fill(pick < MASKED / 2, MASKED)
    arrives = formula("arrives", sizes, "node", mates).sigmoid()
    chosen = {"pick": receives.softmax(-1), "aim": (receives - arrives.log()).softmax(-1)}
    for name, chances in chosen.items():
        truth = links[name].truth[:, None]
        happened = (truth == torch.arange(pick.shape[1], device=pick.device)).float()
        chosen[name] = chances.where(invented & (truth >= 0), happened)
    aim = links["aim"].truth[:, None]
    complete = arrives.gather(1, aim.clamp(min=0)).where(
        invented & (aim >= 0), links["complete"].truth
    )
    leads, anywhere = (
        formula(n, sizes, "node", mates).sigmoid() for n in ("leads", "leads_anywhere")
    )
    # Only near the goal was it measured how much a receiver's freedom adds.
    ahead = mates[..., sizes.features["node"].index("x")].clamp(0, 1)
    freedom = ((leads / anywhere) ** ahead).gather(1, aim.clamp(min=0))
    received = invented & (aim >= 0) & (batch.choices["came_off"][:, None] > 0)
    scores, concedes = labels["value_option"].split(1, 1)
    taken, from_here = (
        formula("scores", sizes, "shot", s).sigmoid()[:, None]
        for s in (batch.endings.shots, frames.shots)
    )
    # A quarter of the actions within range count as shots, whatever the player chose.
    in_range = (
        labels["xg_option"].isnan()
        & (frames.steps % 4 == 0)[:, None]
        & batch.choices["value"][:, :1].isfinite()
    )
    return chosen | {
        "complete": complete,
        "value_option": torch.cat(
            [(scores * freedom).clamp(max=1).where(received, scores), concedes], 1
        ),
        "xg": taken.where(invented & labels["xg"].isfinite(), labels["xg"]),
        "xg_option": from_here.where(
            invented & (in_range | links["xg_option"].truth.isfinite()), labels["xg_option"]
        ),
    }


def _by_chances(links: dict[str, Link], batch: Batch) -> dict[str, Tensor]:
    """Goals are rare, so each shot counts by its chance of one, and values lean on the next value."""
    true, steps = batch.choices, batch.frames.steps

    def chance(name: str) -> Tensor:
        return links[name].prediction.sigmoid()

    def later(values: Tensor) -> Tensor:
        """The next action's values, as this one's team sees them. 0 where there is none."""
        following = F.pad(values[1:], (0, 0, 0, 1)) * F.pad(steps[1:] > 0, (0, 1))[:, None]
        return following.where(true["next_side"][:, None] == 0, following.flip(1))

    goal, theirs = true["xg"].nan_to_num(), true["provider_xg"]
    xg = theirs.where(theirs.isfinite(), chance("xg")) * true["xg"].isfinite()
    own_goal = true["own_goal"].nan_to_num()
    danger, goes_on = torch.cat([xg, own_goal], 1), 1 - goal - own_goal
    after = torch.zeros_like(danger)
    for _ in range(VALUE_HORIZON - 1):
        after = later(danger + goes_on * after)
    ahead = _SAME_HORIZON * later(chance("value"))
    ended = chance("value_after") * goes_on + danger
    values = {
        "value": torch.lerp(danger + goes_on * after, ended, _BOOTSTRAP),
        "value_chosen": ended,
        "value_after": torch.lerp(after, ahead, _BOOTSTRAP),
        "value_missed": torch.lerp(after, ahead, _BOOTSTRAP),
        "value_option": ended.where(true["carries"][:, None] == 0, ahead),
        "xg": true["xg"].where(theirs.isnan(), torch.lerp(goal, theirs, _PROVIDERS)),
    }
    values = {name: (v + 0 * links[name].truth).clamp(0, 1) for name, v in values.items()}
    distance = (batch.frames.nodes.place[:, 0] - goal.new_tensor([LENGTH, WIDTH / 2])).norm(
        dim=1, keepdim=True
    )
    far = (distance > _OUT_OF_RANGE_M) & true["value"][:, :1].isfinite()
    open_play = values["xg"] + 0 * links["xg_option"].truth
    return values | {
        "xg_option": open_play.where(~far, _LONG_SHOT * (_OUT_OF_RANGE_M / distance) ** 3)
    }
