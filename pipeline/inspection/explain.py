"""Why the model expected what it did: by removing players and earlier actions, one at a time."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import torch

from pitchmamba.data import PitchMambaError, spadl
from pitchmamba.models.gmn import GraphMamba
from pitchmamba.models.inputs import CANDIDATE, unpacked
from pitchmamba.pipeline.evaluation.rows import truths
from pitchmamba.pipeline.graphs import layout
from pitchmamba.pipeline.graphs.batch import Stretch, to_device
from pitchmamba.pipeline.graphs.layout import NOBODY, Array, Graphs
from pitchmamba.pipeline.inference.answers import FirstAnswer
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inspection.scenes import Reading
from pitchmamba.pipeline.inspection.situation import Situation
from pitchmamba.pipeline.inspection.what_if import remove_player

EARLIER, HORIZON = 10, 60
CAUSES = ("hit", "unseen", "memory", "unsampled", "scored low")


@dataclass(frozen=True)
class Explanation:
    #: What is explained, and the chance that the model gave it.
    target: str
    chance: float
    #: The carrier's and each other root's tokens, far to near, and the order of the node scan.
    tokens: pl.DataFrame
    order: list[str]
    #: ``effect`` is how far that player or action raises the target's log-odds. Largest first.
    players: pl.DataFrame
    #: ``held_for`` is how many actions pass until its trace in the memory has fallen to a tenth.
    earlier: pl.DataFrame
    #: For a completed pass, one of ``CAUSES``.
    miss: str | None


def explain(
    reading: Reading, base: Situation, actions: pl.DataFrame, of: object = None
) -> Explanation:
    action, names = base.happened["row"], base.players["name"].to_list()
    spots = reading.batch.graphs.spots[action]
    if of is None:
        of = (
            names[base.happened["receiver_node"]]
            if base.happened["receiver_node"]
            else base.happened["type_name"]
        )
    node = None if of in spadl.TYPES else base.node(of)
    if node and spots["kind"][node] != layout.TEAMMATE:
        raise PitchMambaError(f"of: {of} is an opponent, expected a team-mate or an action's type.")

    def log_odds(graphs: Graphs, answer: FirstAnswer, rows: slice) -> Array:
        if node is None:
            chance = array(answer.type[rows, spadl.TYPES.index(str(of))])
        else:
            chances = array(answer.pass_receiver[rows])
            mates = graphs.spots[rows, 1 : 1 + chances.shape[1]]
            fields = ("x", "y") if spots["player"][node] == NOBODY else ("player",)
            chance = (chances * np.all([mates[f] == spots[f][node] for f in fields], 0)).sum(1)
        chance = chance.clip(1e-6, 1 - 1e-6)
        return np.log(chance / (1 - chance))

    (whole,) = log_odds(reading.batch.graphs, reading.answers[0], slice(action, action + 1))
    others = [
        i
        for i in np.flatnonzero(np.isin(spots["kind"], (layout.TEAMMATE, layout.OPPONENT)))
        if i != node
    ]
    scenes = reading.scenes([action]).take(np.zeros(len(others) + 1, int))
    for row, other in enumerate(others):
        remove_player(scenes, row, spots[other])
    graphs, _, answer = reading.begin(scenes)
    players = base.players[others].select(
        "name", "player_id", "kind", effect=whole - log_odds(graphs, answer, slice(len(others)))
    )

    first = max(reading.sequence_start(action), action - EARLIER)
    effects = [
        whole - log_odds(*_without(reading, first, j, action), slice(-1, None))[0]
        for j in range(first, action)
    ]
    earlier = (
        actions[first:action]
        .select("action_id", "clock", "player", "type_name")
        .with_columns(
            effect=pl.Series(effects, dtype=pl.Float64),
            held_for=pl.Series(_held_for(reading, first, action), dtype=pl.Int64),
        )
    )
    cause = miss_causes(reading)[action]
    return Explanation(
        f"pass to {names[node]}" if node else str(of),
        float(1 / (1 + np.exp(-whole))),
        *_tokens_and_order(reading, action, names),
        players.sort(pl.col("effect").abs(), descending=True),
        earlier.sort(pl.col("effect").abs(), descending=True),
        None if cause == NOBODY else CAUSES[cause],
    )


def _tokens_and_order(
    reading: Reading, action: int, names: list[str]
) -> tuple[pl.DataFrame, list[str]]:
    network, frames = reading.run.network, reading.batch.frames
    members = unpacked(frames.members[action], len(names)).tolist()
    rows = [
        (names[root], place, [name for name, inside in zip(names, token, strict=True) if inside])
        for root, tokens in enumerate(members)
        for place, token in enumerate(tokens)
        if any(token)
    ]
    order = frames.order
    if isinstance(network.encoder, GraphMamba) and network.encoder.rank:
        scores: list[torch.Tensor] = []
        with network.encoder.rank.register_forward_hook(lambda *call: scores.append(call[2])):
            network.see(to_device(frames, reading.run.device))
        order = scores[0][:, : len(names), 0].argsort(dim=1, stable=True)
    scanned = range(len(names)) if order is None else order[action, : len(names)].tolist()
    return pl.DataFrame(rows, ["root", "token", "members"], orient="row"), [
        names[node] for node in scanned
    ]


def _without(reading: Reading, first: int, removed: int, action: int) -> tuple[Graphs, FirstAnswer]:
    """The actions from ``first`` up to this one, in a match where one of them never happened."""
    match, run, number = reading.match, reading.run, pl.col("action_id")
    shift = number - (number > removed).cast(pl.Int32)
    tables = {
        name: getattr(match, name).filter(number != removed).with_columns(shift)
        for name in ("actions", "positions", "views")
    }
    shorter = replace(match, changes=match.changes.with_columns(shift), **tables)
    batch = run.featuriser.batch([Stretch(run.featuriser.prepare(shorter), first, action)])
    network, frames = run.network, to_device(batch.frames, run.device)
    seen = network.see(frames)
    state = network.settle(
        network.temporal.step(seen.token[None], frames.gap_s[None], reading.memories([first]))[0][0]
    )
    return batch.graphs, FirstAnswer(
        network,
        network.opening_heads(state, seen.nodes, frames.nodes, frames.candidates),
        run.calibration,
    )


def _held_for(reading: Reading, first: int, action: int) -> list[int]:
    """Swap each action's token for the average one, and watch the difference fade."""
    count, tokens = action - first, reading.seen.token
    stop = next(
        (
            i
            for i in range(action, min(len(tokens), action + HORIZON))
            if reading.sequence_start(i) > first
        ),
        min(len(tokens), action + HORIZON),
    )
    runs = tokens[first:stop].repeat(count + 1, 1, 1)
    runs[range(count), range(count)] = tokens.mean(0)
    gaps = reading.batch.frames.gap_s[first:stop].to(runs.device).expand(count + 1, -1)
    states = reading.run.network.temporal.step(runs, gaps, reading.memories([first] * (count + 1)))[
        0
    ]
    traces = array((states[:count] - states[count]).norm(dim=-1))
    return [
        int((trace[j + 1 :] > 0.1 * trace[j + 1] + 1e-6).nonzero()[0].max(initial=-1) + 1)
        for j, trace in enumerate(traces)
    ]


def miss_causes(reading: Reading) -> Array:
    """For each completed pass or cross an index of ``CAUSES``, and −1 for other actions.

    A receiver is unseen if he is no candidate. The memory is to blame if the model gets him right
    without it. Else the graph is: none of the carrier's walks reached him, or he was scored low.
    """
    batch, network, seen = reading.batch, reading.run.network, reading.seen
    frames = to_device(batch.frames, reading.run.device)
    alone = network.settle(network.temporal(seen.token, (1,) * len(seen.token), frames.gap_s))
    forgetful = replace(
        reading.answers[0],
        opening=network.opening_heads(alone, seen.nodes, frames.nodes, frames.candidates),
    )
    receiver = truths(batch)["receiver"]
    passed = np.isin(batch.labels["type"], spadl.OPEN_PASSES) & (batch.labels["fate"] == CANDIDATE)
    hit, hit_alone = (
        array(answer.pass_receiver).argmax(1) == receiver
        for answer in (reading.answers[0], forgetful)
    )
    walked = (
        np.bitwise_or.reduce(batch.frames.members[:, 0].numpy(), 1) >> (1 + receiver.clip(0)) & 1
    )
    causes = np.select([hit, receiver < 0, hit_alone, walked == 0], range(4), 4)
    return np.where(passed | (receiver >= 0), causes, NOBODY)
