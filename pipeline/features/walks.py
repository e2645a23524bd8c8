"""Random walks along a frame's edges, which make the subgraph tokens."""

import functools

import numpy as np

from pitchmamba.models.kernels.compiling import compiled
from pitchmamba.pipeline.features.records import NEIGHBOURS, OPPONENT, PRESSERS, Array, Graphs

#: Training draws one of these tables for each frame. Prediction always reads the first.
TABLES = 512
MAX_ROOTS = 11 + PRESSERS


@functools.cache
def uniform_tables(m: int, s: int, M: int) -> Array:
    """The same for every run, so that a prediction depends on neither batch nor player numbering.

    numpy promises never to change ``RandomState``'s stream.
    """
    return np.random.RandomState(0).random_sample((TABLES, MAX_ROOTS, m, s, M, m))


def root_counts(graphs: Graphs, sparse: bool) -> Array:
    """The roots are a frame's first nodes: the carrier, the candidates and the closest pressers.

    In a sparse graph without positions, only the carrier is one.
    """
    opponents = (graphs.spots["kind"] == OPPONENT).sum(1)
    roots = np.minimum(1 + graphs.notes["teammates"] + np.minimum(opponents, PRESSERS), MAX_ROOTS)
    return np.where(sparse & (graphs.notes["framed"] == 0), 1, roots)


@compiled
def sample_walks(
    neighbours: Array, influence: Array, roots: Array, uniforms: Array, tables: Array
) -> tuple[Array, Array]:
    """Walk from each root by inverse CDF. A walk at a dead end stays put.

    ``uniforms`` is (tables, rank, length m, repeat s, walk M, step m), and frame f reads table
    ``tables[f]``. Tokens run far to near, and the last is the root alone. Returns each token's nodes
    as bits (frames, roots, m·s + 1), and the edge of each step (frames, roots, m·s + 1, M, m) as
    node · 4 + slot, or −1 where no step is taken.
    """
    frames = len(neighbours)
    _, _, longest, repeats, walks, _ = uniforms.shape
    shape = (frames, roots.max(), longest * repeats + 1)
    members = np.zeros(shape, np.int64)
    taken = np.full((*shape, walks, longest), -1, np.int16)
    for f in range(frames):
        table = uniforms[tables[f]]
        for root in range(roots[f]):
            members[f, root] = 1 << root
            for token in range(longest * repeats):
                length, repeat = longest - token // repeats, token % repeats
                for walk in range(walks):
                    node = root
                    for step in range(length):
                        total = 0.0
                        for slot in range(NEIGHBOURS):
                            total += influence[f, node, slot]
                        if total == 0:
                            break
                        draw = total * table[root, length - 1, repeat, walk, step]
                        chosen, below = 0, 0.0
                        for slot in range(NEIGHBOURS - 1):
                            below += influence[f, node, slot]
                            chosen += below <= draw
                        taken[f, root, token, walk, step] = node * NEIGHBOURS + chosen
                        node = neighbours[f, node, chosen]
                        members[f, root, token] |= 1 << node
    return members, taken
