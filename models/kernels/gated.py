"""GatedGCN's messages, computed once per edge and pooled for every node and every token."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from pitchmamba.models.config import GATE_FLOOR
from pitchmamba.models.kernels.compiling import compiled, inlined
from pitchmamba.models.kernels.simd import (
    LANES,
    Array,
    Vector,
    add_to,
    clear,
    flat,
    get,
    load,
    lowest_bit,
    sigmoid,
    store,
    whole_vectors,
    zeros,
)
from pitchmamba.models.kernels.threads import Crew, crew_for, spread


def fits(projected: Tensor, edge_weight: Tensor, *_: Any) -> bool:
    return whole_vectors(edge_weight.shape[1])


class _Frames(NamedTuple):
    crew: Crew
    # As long as a node has edges and an edge has features, so that both counts are constants.
    slots: tuple[int, ...]
    features: tuple[int, ...]
    size: int
    nodes: int
    width: int
    roots: int
    tokens: int
    projected: Array
    edges: Array
    edge_weight: Array
    neighbours: Array
    members: Array


def _frames(
    projected: Tensor, edge_weight: Tensor, edges: Tensor, neighbours: Tensor, members: Tensor
) -> _Frames:
    count, nodes, slots, features = edges.shape
    sizes = (
        (0,) * slots,
        (0,) * features,
        count,
        nodes,
        edge_weight.shape[1],
        members.shape[1],
        members.shape[2],
    )
    arrays = flat(projected), flat(edges), flat(edge_weight), flat(neighbours), flat(members)
    return _Frames(crew_for(projected.numel()), *sizes, *arrays)


def _scratch(frames: _Frames) -> tuple[Array, Array]:
    """For each thread: four vectors for every edge and every node, and a token's lists."""
    edges = frames.nodes * len(frames.slots)
    vectors = torch.empty(frames.crew.parts, (4 * edges + 4 * frames.nodes) * frames.width)
    return vectors.numpy(), torch.zeros(len(vectors), frames.nodes + edges + 16).long().numpy()


class FusedGated(torch.autograd.Function):
    """See ``local.gated_pooling``."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        frames = ctx.frames = _frames(*inputs)
        nodes = inputs[0].new_empty(frames.size, frames.nodes, frames.width)
        tokens = inputs[0].new_empty(frames.size, frames.roots, frames.tokens, frames.width)
        _forward(frames, *_scratch(frames), flat(nodes), flat(tokens))
        return nodes, tokens

    @staticmethod
    def backward(ctx: Any, d_nodes: Tensor, d_tokens: Tensor) -> tuple[Tensor | None, ...]:
        frames = ctx.frames
        d_projected = d_nodes.new_empty(frames.size, frames.nodes, 4 * frames.width)
        d_weight = torch.zeros(frames.crew.parts, len(frames.features) * frames.width)
        grads = flat(d_nodes), flat(d_tokens), flat(d_projected), d_weight.numpy()
        _backward(frames, *_scratch(frames), *grads)
        return d_projected, d_weight.sum(0).view(-1, frames.width), None, None, None


run = FusedGated.apply


@compiled
def _forward(g: _Frames, vectors: Array, lists: Array, nodes: Array, tokens: Array) -> None:
    spread(_forward_part, g.crew, g.size, (g, vectors, lists, nodes, tokens))


@compiled
def _backward(
    g: _Frames,
    vectors: Array,
    lists: Array,
    d_nodes: Array,
    d_tokens: Array,
    d_projected: Array,
    d_weight: Array,
) -> None:
    arrays = g, vectors, lists, d_nodes, d_tokens, d_projected, d_weight
    spread(_backward_part, g.crew, g.size, arrays)


@inlined
def _forward_part(
    part: int,
    first: int,
    stop: int,
    g: _Frames,
    vectors: Array,
    lists: Array,
    nodes: Array,
    tokens: Array,
) -> None:
    w, found = vectors[part], lists[part]
    for f in range(first, stop):
        _frame_forward(g, f, w, found, nodes, tokens)


@inlined
def _backward_part(
    part: int,
    first: int,
    stop: int,
    g: _Frames,
    vectors: Array,
    lists: Array,
    d_nodes: Array,
    d_tokens: Array,
    d_projected: Array,
    d_weight: Array,
) -> None:
    w, found, sums = vectors[part], lists[part], d_weight[part]
    for f in range(first, stop):
        _frame_backward(g, f, w, found, d_nodes, d_tokens, d_projected, sums)


# A node's projections lie side by side: receiver, sender, value, self. An edge's scratch vectors
# do too: gate, message, and their gradients. The nodes' gradients follow those of all edges.
@inlined
def _messages(g: _Frames, f: int, w: Array) -> None:
    D, first = g.width, f * g.nodes
    for i in range(g.nodes):
        for e in range(i * len(g.slots), (i + 1) * len(g.slots)):
            j = get(g.neighbours, first * len(g.slots) + e)
            features = (first * len(g.slots) + e) * len(g.features)
            for c in range(0, D, LANES):
                sender = (first + j) * 4 * D + c
                score = load(g.projected, (first + i) * 4 * D + c) + load(g.projected, sender + D)
                for k in range(len(g.features)):
                    score += load(g.edge_weight, k * D + c) * get(g.edges, features + k)
                gate = sigmoid(score) * (1.0 if j != i else 0.0)
                store(w, e * 4 * D + c, gate)
                store(w, e * 4 * D + D + c, gate * load(g.projected, sender + 2 * D))


@inlined
def _subgraph(g: _Frames, f: int, token: int, found: Array) -> tuple[int, int]:
    """List a token's nodes and then its induced edges. Returns where the two lists end."""
    members = left = get(g.members, token)
    nodes = 0
    while left:
        found[nodes] = lowest_bit(left)
        left &= left - 1
        nodes += 1
    stop, slots = nodes, len(g.slots)
    for k in range(nodes if nodes > 1 else 0):
        for slot in range(slots):
            found[stop] = e = get(found, k) * slots + slot
            stop += members >> get(g.neighbours, f * g.nodes * slots + e) & 1
    return nodes, stop


@inlined
def _own_edges(g: _Frames, i: int, found: Array) -> tuple[int, int]:
    for slot in range(len(g.slots)):
        found[slot] = i * len(g.slots) + slot
    return 0, len(g.slots)


@inlined
def _pool(w: Array, found: Array, first: int, stop: int, D: int, c: int) -> tuple[Vector, Vector]:
    """The gated mean of some edges' messages, and the inverse of their gates' sum."""
    gates, messages = zeros() + GATE_FLOOR, zeros()
    for k in range(first, stop):
        gates += load(w, get(found, k) * 4 * D + c)
        messages += load(w, get(found, k) * 4 * D + D + c)
    share = 1 / gates
    return messages * share, share


@inlined
def _frame_forward(g: _Frames, f: int, w: Array, found: Array, nodes: Array, tokens: Array) -> None:
    _messages(g, f, w)
    D, first = g.width, f * g.nodes
    for pool in range(g.nodes + g.roots * g.tokens):
        if pool < g.nodes:
            root, out, row = pool, nodes, first + pool
            count, stop = _own_edges(g, pool, found)
        else:
            root, out = (pool - g.nodes) // g.tokens, tokens
            row = f * g.roots * g.tokens + pool - g.nodes
            count, stop = _subgraph(g, f, row, found)
        for c in range(0, D, LANES):
            values = zeros()
            for k in range(count):
                values += load(g.projected, (first + get(found, k)) * 4 * D + 2 * D + c)
            own = load(g.projected, (first + root) * 4 * D + 3 * D + c)
            mean = _pool(w, found, count, stop, D, c)[0]
            store(out, row * D + c, own + mean + values * (1 / max(count, 1)))


@inlined
def _frame_backward(
    g: _Frames,
    f: int,
    w: Array,
    found: Array,
    d_nodes: Array,
    d_tokens: Array,
    d_projected: Array,
    d_weight: Array,
) -> None:
    D, first = g.width, f * g.nodes
    grads = g.nodes * len(g.slots) * 4 * D
    clear(w, 0, len(w))
    _messages(g, f, w)
    for pool in range(g.nodes + g.roots * g.tokens):
        if pool < g.nodes:
            root, d_out, row = pool, d_nodes, first + pool
            count, stop = _own_edges(g, pool, found)
        else:
            root, d_out = (pool - g.nodes) // g.tokens, d_tokens
            row = f * g.roots * g.tokens + pool - g.nodes
            count, stop = _subgraph(g, f, row, found)
        for c in range(0, D, LANES):
            grad = load(d_out, row * D + c)
            add_to(w, grads + root * 4 * D + 3 * D + c, grad)
            for k in range(count):
                add_to(w, grads + get(found, k) * 4 * D + 2 * D + c, grad * (1 / count))
            mean, share = _pool(w, found, count, stop, D, c)
            for k in range(count, stop):
                add_to(w, get(found, k) * 4 * D + 2 * D + c, 0 - grad * share * mean)
                add_to(w, get(found, k) * 4 * D + 3 * D + c, grad * share)
    for i in range(g.nodes):
        for e in range(i * len(g.slots), (i + 1) * len(g.slots)):
            j = get(g.neighbours, first * len(g.slots) + e)
            features = (first * len(g.slots) + e) * len(g.features)
            for c in range(0, D, LANES):
                gate, d_message = load(w, e * 4 * D + c), load(w, e * 4 * D + 3 * D + c)
                value = load(g.projected, (first + j) * 4 * D + 2 * D + c)
                d_score = (load(w, e * 4 * D + 2 * D + c) + d_message * value) * gate * (1 - gate)
                add_to(w, grads + i * 4 * D + c, d_score)
                add_to(w, grads + j * 4 * D + D + c, d_score)
                add_to(w, grads + j * 4 * D + 2 * D + c, d_message * gate)
                for k in range(len(g.features)):
                    add_to(d_weight, k * D + c, d_score * get(g.edges, features + k))
    for at in range(0, g.nodes * 4 * D, LANES):
        store(d_projected, first * 4 * D + at, load(w, grads + at))
