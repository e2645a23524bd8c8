"""The chain of heads. Each link is conditioned on the choices before it.

    as an action begins:  type → receiver → end → result
    as it ends:           next team → next player → next type → next start → gap

F frames, C candidates, N people, T types, P chosen pairs. Logits are float32.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.config import ModelConfig
from pitchmamba.models.inputs import (
    BEGIN,
    CANDIDATE,
    END,
    OURS,
    PERSON,
    THEIRS,
    Choices,
    Endings,
    Nodes,
    Sizes,
)
from pitchmamba.models.layers import MASKED, Dropout, FeedForward, Linear, Norm, Reader
from pitchmamba.models.location import SAME_PLACE_M, Mixture

# Pairs go through the layers this many at a time, which stay in a CPU's cache.
_BLOCK = 4096


class Placed(NamedTuple):
    """What follows from one choice of type and player."""

    place: Mixture
    last: Tensor  # (P, classes): the last link, not yet told the place
    value: Tensor  # (P, 2)


class Options(NamedTuple):
    """The players that a link picks from, after ``specials`` options that are no player."""

    context: Tensor  # (F, hidden)
    vectors: Tensor  # (F, players, width)
    places: Tensor  # (F, players, 2)
    anchor: Tensor  # (F, 2)
    spread: Tensor | None = None  # (F, 1): a factor on the places' spread


class Placement(nn.Module):
    """The last two links of either question: a place, then a class."""

    def __init__(
        self, sizes: Sizes, width: int, hidden: int, components: int, specials: int, classes: int
    ):
        super().__init__()
        self.specials, self.splits = specials, [Mixture.outputs(components), classes, 2]
        self.types, self.kinds = (
            nn.Embedding(sizes.types, hidden),
            nn.Embedding(specials + 1, hidden),
        )
        for embedding in (self.types, self.kinds):
            nn.init.normal_(embedding.weight, std=0.5)
        self.player = Linear(width, hidden, bias=False)
        self.mix, self.out = Linear(hidden, hidden), Linear(hidden, sum(self.splits))
        self.out.bias.data[2 * components + 1 : 4 * components + 1].normal_(std=0.7)  # spread means
        self.where, self.told = Linear(8, hidden), Linear(hidden, classes)
        self.pitch: Tensor
        self.register_buffer("pitch", torch.tensor([sizes.length_m, sizes.width_m]), False)

    def forward(self, options: Options, type: Tensor, option: Tensor) -> tuple[Placed, Tensor]:
        """For one choice in each frame. Also returns the hidden state that ``given_place`` takes."""
        rows = torch.arange(len(option), device=option.device)
        index, is_player = self._players(options, rows, option)
        player = self.player(options.vectors.flatten(0, 1).index_select(0, index) * is_player)
        choice = self.types(type) + self.kinds(option.clamp(max=self.specials))
        outputs, hidden = self._read(options.context + player + choice.to(player.dtype))
        return self._placed(outputs, options, rows, option), hidden

    def many(self, options: Options, rows: Tensor, type: Tensor, option: Tensor) -> Placed:
        """The same for P choices made in the frames ``rows``, without gradients.

        The input is a sum of one vector for the option and one for the type, so each is made once.
        """
        players = self.player(options.vectors) + self.kinds.weight[-1]
        specials = self.kinds.weight[:-1].expand(len(players), -1, -1)
        bases = torch.cat([specials, players], 1).add_(options.context[:, None])
        index, bases = rows * bases.shape[1] + option, bases.flatten(0, 1)
        outputs = [
            self._read(bases.index_select(0, some).add_(self.types(types)))[0]
            for some, types in zip(index.split(_BLOCK), type.split(_BLOCK), strict=True)
        ]
        return self._placed(torch.cat(outputs), options, rows, option)

    def _players(self, options: Options, rows: Tensor, option: Tensor) -> tuple[Tensor, Tensor]:
        """Each option's row among all frames' players, and whether it is a player at all."""
        index = rows * options.vectors.shape[1] + (option - self.specials).clamp(min=0)
        return index, (option >= self.specials)[:, None]

    def _read(self, x: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.mix(F.silu(x), residual=x)
        with torch.autocast(x.device.type, enabled=False):  # bfloat16 is too coarse for places
            return self.out(F.silu(hidden).float()), hidden

    def _placed(self, outputs: Tensor, options: Options, rows: Tensor, option: Tensor) -> Placed:
        raw, last, value = outputs.split(self.splits, -1)
        index, is_player = self._players(options, rows, option)
        anchor = options.anchor.index_select(0, rows)
        target = options.places.flatten(0, 1).index_select(0, index).where(is_player, anchor)
        place = Mixture.from_outputs(raw, anchor, target)
        if options.spread is not None:
            place = place._replace(scale=place.scale * options.spread[rows, None])
        return Placed(place, last, value)

    def given_place(self, placed: Placed, hidden: Tensor, place: Tensor) -> Tensor:
        """The last link's logits. Where the place is NaN, they are those before it is told."""
        move, centred = place - placed.place.anchor, 2 * place / self.pitch - 1
        length = move.norm(dim=-1, keepdim=True)
        on_edge = centred.abs().amax(-1, keepdim=True) > 0.995
        parts = [2 * centred, move / 15, length.log1p(), length < SAME_PLACE_M, on_edge]
        features = torch.cat([*parts, centred[:, 1:].abs()], -1).nan_to_num()
        told = self.told(F.silu(hidden + self.where(features))).float()
        return placed.last + told * length.isfinite()


class Targets(nn.ModuleDict):
    """The heads of users' own targets, each read straight off a state."""

    def __init__(self, width: int, outputs: Mapping[str, int]):
        super().__init__({name: Linear(width, size) for name, size in outputs.items()})

    def forward(self, state: Tensor) -> dict[str, Tensor]:
        return {name: layer(state).float() for name, layer in self.items()}


def _given(logits: Tensor, choice: Tensor) -> Tensor:
    return logits.take_along_dim(choice[:, None, None], 1)[:, 0]


class Opening(NamedTuple):
    type: Tensor  # (F, T)
    fate: Tensor  # (F, T, 4): kept, lost, unseen, or to a candidate
    pick: Tensor  # (F, T, C): which candidate
    value: Tensor  # (F, 2)
    options: Options
    targets: dict[str, Tensor]
    state: Tensor
    #: With the heads for chances: whom a pass is meant for (F, C), and where he would get it.
    aim: Any = None
    reach: Any = None


class OpeningHeads(nn.Module):
    """What will the player on the ball do? A pointer over his team-mates picks the receiver."""

    def __init__(self, config: ModelConfig, sizes: Sizes):
        super().__init__()
        width, hidden = config.pointer_width, config.head_width
        self.splits = [sizes.types, 4 * sizes.types, 2, 2 * width, hidden]
        self.read = Linear(config.temporal.width, sum(self.splits))
        self.encoded = Linear(config.frame.width, width, bias=False)
        self.dropout = Dropout(config.dropout)
        self.own = Reader(sizes, "node", width, bias=False)
        self.mix, self.score = (
            Linear(width, width),
            Linear(width, 1 + sizes.types, bias=False),
        )
        self.placement = Placement(
            sizes, width, hidden, config.components, CANDIDATE, sizes.results
        )
        self.targets = Targets(config.temporal.width, sizes.targets[BEGIN])

    def forward(self, state: Tensor, encoded: Tensor, nodes: Nodes, candidates: Tensor) -> Opening:
        type, fate, value, query, context = self.read(state).split(self.splits, -1)
        mates = slice(1, 1 + max(1, int(candidates.max())))
        key = self.encoded(encoded[:, mates].contiguous())
        key = self.own(nodes.features[:, mates].to(key.dtype).contiguous(), residual=key)
        shift, gain = query[:, None].chunk(2, -1)
        kept = self.dropout(torch.ones_like(gain))  # one mask for all of a frame's candidates
        key = self.mix(F.silu(torch.addcmul(shift * kept, key, (1 + gain) * kept)), silu=True)
        score = self.score(key).float()
        pick = score[..., :1] + score[..., 1:]
        if not self.training:
            pick = _twin_mean(pick, nodes.twin[:, mates])
        absent = torch.arange(key.shape[1], device=key.device) >= candidates[:, None]
        nobody = F.pad(absent[:, None, :1], (CANDIDATE, 0))
        return Opening(
            type.float(),
            fate.float().unflatten(-1, (-1, 4)).masked_fill(nobody, MASKED),
            pick.masked_fill(absent[..., None], MASKED).mT,
            value.float(),
            Options(context, key, nodes.place[:, mates], nodes.place[:, 0]),
            self.targets(state),
            state,
        )

    def told(self, opening: Opening, true: Choices) -> dict[str, Tensor | Mixture]:
        placed, hidden = self.placement(opening.options, true["type"], true["receiver"])
        return {
            "type": opening.type,
            "fate": _given(opening.fate, true["type"]),
            "pick": _given(opening.pick, true["type"]),
            "end": placed.place,
            "result": self.placement.given_place(placed, hidden, true["end"]),
            "result_marginal": placed.last,
            "value": opening.value,
            "value_chosen": placed.value,
            **opening.targets,
        }


class Following(NamedTuple):
    side: Tensor  # (F, 2)
    actor: Tensor  # (F, 2, PERSON + N): the options of each side, the rest masked
    types: Tensor  # (F, 3, T): the logits of a team-mate, an opponent and the carrier himself
    value: Tensor  # (F, 2)
    options: Options
    targets: dict[str, Tensor]
    #: With the heads for chances: the prospects of a move to that end, and of the shot as taken.
    landing: Any = None
    shot: Any = None


class EndingHeads(nn.Module):
    """What happens next, now that the action's own outcome is known?"""

    def __init__(self, config: ModelConfig, sizes: Sizes):
        super().__init__()
        width, hidden, node = config.temporal.width, config.head_width // 2, config.frame.width
        self.outcome = Reader(sizes, "outcome", width)
        self.feed_forward, self.norm = FeedForward(width, config.temporal.hidden), Norm(width)
        self.splits = [2, PERSON, 3 * sizes.types, 2, node, 7, hidden]
        self.read = Linear(width, sum(self.splits))
        self.habit = Linear(node, sizes.types, bias=False)
        self.placement = Placement(sizes, node, hidden, config.components, PERSON, sizes.gap_bins)
        self.targets = Targets(width, sizes.targets[END])

    def forward(self, state: Tensor, people: Tensor, nodes: Nodes, endings: Endings) -> Following:
        state = self.norm(self.feed_forward(state + self.outcome(endings.features)))
        side, unknown, types, value, query, weights, context = self.read(state).split(
            self.splits, -1
        )
        dx, dy = ((nodes.place - endings.anchor[:, None]) / 20).unbind(-1)
        squared, index = dx * dx + dy * dy, torch.arange(dx.shape[1], device=dx.device)
        carrier, named = (index == 0).expand_as(dx), index == endings.recipient[:, None]
        cues = [dx, dy, dy.abs(), squared.sqrt(), 1 / (0.5 + squared), 3 * carrier, 8 * named]
        score = (torch.stack(cues, 1) * weights[..., None]).sum(1)
        score = score + (people @ query[..., None])[..., 0] / people.shape[-1] ** 0.5
        if not self.training:
            score = _twin_mean(score[..., None], nodes.twin)[..., 0]
        sides = torch.tensor([OURS, THEIRS], device=dx.device)
        belongs = torch.cat([sides.expand(len(dx), -1), nodes.side], 1)[:, None] == sides[:, None]
        actor = torch.cat([unknown.float(), score], 1)[:, None].masked_fill(~belongs, MASKED)
        options = Options(context, people, nodes.place, endings.anchor)
        types = types.float().unflatten(-1, (3, -1))
        return Following(side.float(), actor, types, value.float(), options, self.targets(state))

    def told(self, following: Following, true: Choices) -> dict[str, Tensor | Mixture]:
        side, actor = true["next_side"], true["next_actor"]
        placed, hidden = self.placement(following.options, true["next_type"], actor)
        return {
            "next_side": following.side,
            "next_actor": _given(following.actor, side),
            "next_type": self.next_type(following, side[:, None], actor[:, None])[:, 0],
            "next_start": placed.place,
            "next_gap": self.placement.given_place(placed, hidden, true["next_start"]),
            "next_gap_marginal": placed.last,
            "value_after": following.value,
            **following.targets,
        }

    def next_type(self, following: Following, side: Tensor, option: Tensor) -> Tensor:
        """The next type's logits (F, O, T) for O options in each frame, and their sides."""
        people = following.options.vectors
        rows = torch.arange(len(option), device=option.device)[:, None]
        index = rows * people.shape[1] + (option - PERSON).clamp(min=0)
        habit = self.habit(people.flatten(0, 1).index_select(0, index.flatten()))
        group = 3 * rows + torch.where(option == PERSON, 2, side.clamp(max=THEIRS))
        shared = following.types.flatten(0, 1).index_select(0, group.flatten())
        return (shared + habit * (option >= PERSON).reshape(-1, 1)).view(*option.shape, -1)


def _twin_mean(scores: Tensor, twin: Tensor) -> Tensor:
    """Players who look the same share a score, or their order in the file would tell them apart."""
    same = (twin[:, :, None] == twin[:, None]).float()
    with torch.autocast(scores.device.type, enabled=False):
        return (same @ scores) / same.sum(-1, keepdim=True)
