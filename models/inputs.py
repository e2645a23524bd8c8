"""What the network is given, and the sizes of it.

F frames (one per action), N nodes, K edges per node, R roots, T tokens per root, A anonymous frames.
Places are in metres.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

#: A node's side: the acting team, the other team, no player, or none since it only fills a gap.
OURS, THEIRS, NEUTRAL, NO_SIDE = range(4)
#: Who has the ball after an action. Option ``CANDIDATE + i`` is the candidate at node 1 + i.
KEPT, LOST, UNSEEN, CANDIDATE = range(4)
#: The next actor is an unknown player of side 0 or 1, or option ``PERSON + i`` for node i.
PERSON = 2
#: The two moments of an action.
BEGIN, END = "begin", "end"

#: A feature of the habits of logging is 1 + ln(chance) / this.
USUAL_LOG = 4.0

#: What happened at each link of the chain, by name. −1 or NaN where that is unknown.
Choices = dict[str, Tensor]


class Sizes(NamedTuple):
    #: The names of the columns of each block of features.
    features: Mapping[str, tuple[str, ...]]
    #: For each moment, how many outputs each of the users' targets has.
    targets: Mapping[str, Mapping[str, int]]
    types: int
    results: int
    gap_bins: int
    #: How many of the first node features can be other than zero without positions.
    unobserved: int
    players: int
    teams: int
    length_m: float
    width_m: float


class Nodes(NamedTuple):
    """Node 0 is the carrier, and his team-mates follow. Padding comes last."""

    features: Tensor  # (·, N, node features)
    identity: Tensor  # (·, N): 0 for a stranger
    player: Tensor  # (·, N): a number of his own within the match, or −1
    side: Tensor  # (·, N)
    place: Tensor  # (·, N, 2)
    observed: Tensor  # (·, N): whether that place was seen
    twin: Tensor  # (·, N): the first node that cannot be told apart from this one


class Allowances(NamedTuple):
    """For each frame (F, 1): how far a feed of its kind differs from what the weights have learned.

    The first four are logarithms of factors, on the logits or on the spread. The rest shift logits.
    """

    type: Tensor
    next_type: Tensor
    pick: Tensor
    end: Tensor
    complete: Tensor
    xpass: Tensor
    xg: Tensor


class Frames(NamedTuple):
    """All that is known as each action begins. Periods lie one after another."""

    steps: Tensor  # (F): how many actions its period has had before
    events: Tensor  # (F, event features)
    shots: Tensor  # (F, shot features): a shot from here
    teams: Tensor  # (F, 2): ours and theirs; 0 for a stranger
    mirrored: Tensor  # (F): 1 where the pitch is reflected across its long axis
    gap_s: Tensor  # (F): since the action before; NaN at a period's start
    nodes: Nodes
    candidates: Tensor  # (F): how many team-mates there are
    linked: Tensor  # (F): how many of the first nodes have edges
    neighbours: Tensor  # (F, N, K): a missing edge points at its own node
    edges: Tensor  # (F, N, K, edge features)
    partners: Tensor  # (F, J, K): nodes near each of the first J, or 0; empty without any positions
    pairs: Tensor  # (F, J, K, pair features)
    members: Tensor  # (F, R, T): bit i is set if node i is in the token; 0 where there is no root
    walks: Tensor  # (F, R, T, walks, steps): the edge taken, as node · K + slot, or −1
    anonymous: Tensor  # (A): the frames whose nodes have no identity
    squad: Nodes  # (A, N): the players on the pitch in those frames
    allowances: Tensor  # (F, 7): the columns of ``Allowances``


class Endings(NamedTuple):
    """What more is known as each action ends."""

    features: Tensor  # (F, ending features)
    landing: Tensor  # (F, landing features): the same, less all that tells the result
    shots: Tensor  # (F, shot features): the shot as it was taken
    anchor: Tensor  # (F, 2): the end, or the start where the end is not yet known
    recipient: Tensor  # (F): the person whom the provider names as receiver, or −1


def unpacked(members: Tensor, nodes: int) -> Tensor:
    """Tokens' bits as a mask with one more axis."""
    return (members[..., None] >> torch.arange(nodes, device=members.device) & 1).bool()
