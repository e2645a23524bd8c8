"""Why the model expected what it did: by removing players and earlier actions, one at a time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from pitchmamba.data import PitchMambaError, spadl
from pitchmamba.models.inputs import CANDIDATE, unpacked
from pitchmamba.pipeline.features import messages
from pitchmamba.pipeline.features.batch import mapped
from pitchmamba.pipeline.features.records import NOBODY, OPPONENT, TEAMMATE, Array, Graphs, joined
from pitchmamba.pipeline.inference.answers import FirstAnswer
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.stepper import Stepper
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.inspection.situation import Situation
from pitchmamba.pipeline.inspection.what_if import remove_player
from pitchmamba.pipeline.scoring.rows import truths

EARLIER, HORIZON = 10, 60
CAUSES = ("hit", "unseen", "memory", "close call", "scored low")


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
    if node and spots["kind"][node] != TEAMMATE:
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
    others = [i for i in np.flatnonzero(np.isin(spots["kind"], (TEAMMATE, OPPONENT))) if i != node]
    stepper, cue = (
        reading.just_before(action).fork(np.zeros(len(others) + 1, int)),
        reading.cue(action),
    )
    cues = [remove_player(stepper.state, lane, cue, spots[i]) for lane, i in enumerate(others)]
    answer = stepper.begin(messages.together([*cues, cue]))
    players = base.players[others].select(
        "name",
        "player_id",
        "kind",
        effect=whole - log_odds(stepper.graphs, answer, slice(len(others))),
    )

    starts = reading.run.network.temporal.forgets(reading.frames.steps).nonzero()[:, 0].tolist()
    first = max(action - EARLIER, *(start for start in starts if start <= action))
    stop = min(reading.match.actions.height, action + HORIZON, *(s for s in starts if s > action))
    effects = (
        whole - log_odds(*_without_each(reading, first, action), slice(None))
        if action > first
        else []
    )
    earlier = (
        actions[first:action]
        .select("action_id", "clock", "player", "type_name")
        .with_columns(
            effect=pl.Series(effects, dtype=pl.Float64),
            held_for=pl.Series(_held_for(reading, first, action, stop), dtype=pl.Int64),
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
    near = mapped(
        lambda part: part[max(0, action - network.encoder.looks_back) : action + 1], reading.frames
    )
    order = network.encoder.scan_order(network.embed(near.nodes, near.mirrored), near)
    scanned = order[-1, : len(names)].tolist()
    return pl.DataFrame(rows, ["root", "token", "members"], orient="row"), [
        names[node] for node in scanned
    ]


def _without_each(reading: Reading, first: int, action: int) -> tuple[Graphs, FirstAnswer]:
    """The action begins in as many lanes as there are earlier ones from ``first``. Each lacks one."""
    lanes, cues, start = [], [], reading.just_before(first)
    for removed in range(first, action):
        way = [reading.cue(first)]
        way += [
            messages.part(reading.prepared.messages, i, i + 1) for i in range(first + 1, action + 1)
        ]
        gone = way.pop(removed - first)
        follows = way[removed - first]
        changes = joined([gone.changes, follows.changes])
        way[removed - first] = follows._replace(settled=gone.settled, changes=changes)
        lanes.append(start.fork())
        if way[:-1]:
            lanes[-1].advance(messages.together(way[:-1]))
        cues.append(way[-1])
    stepper = Stepper.side_by_side(lanes)
    answer = stepper.begin(messages.together(cues))
    return stepper.graphs, answer


def _held_for(reading: Reading, first: int, action: int, stop: int) -> list[int]:
    """Swap each action's token for the average one, and watch the difference fade."""
    count, tokens = action - first, reading.seen.token
    runs = tokens[first:stop].repeat(count + 1, 1, 1)
    runs[range(count), range(count)] = tokens.mean(0)
    clock = (
        part[first:stop].expand(count + 1, -1)
        for part in (reading.frames.steps, reading.frames.gap_s)
    )
    states = reading.just_before(first).fork(np.zeros(count + 1, int)).remember(runs, *clock)
    traces = array((states[:count] - states[count]).norm(dim=-1))
    return [
        int((trace[j + 1 :] > 0.1 * trace[j + 1] + 1e-6).nonzero()[0].max(initial=-1) + 1)
        for j, trace in enumerate(traces)
    ]


def miss_causes(reading: Reading) -> Array:
    """For each completed pass or cross an index of ``CAUSES``, and −1 for other actions.

    A receiver is unseen if he is no candidate. The memory is to blame if the model gets him right
    without it. Else it was a close call, if he was its second or third choice, or he was scored low.
    """
    batch, network, seen = reading.batch, reading.run.network, reading.seen
    alone = network.remember(seen, reading.frames._replace(steps=reading.frames.steps * 0))
    forgetful = FirstAnswer.of(reading.run, network.opening(alone, seen), seen)
    receiver = truths(batch)["receiver"]
    passed = batch.labels["open_pass"] & (batch.labels["fate"] == CANDIDATE)
    ranked, unaided = (
        np.argsort(-array(a.pass_receiver), 1, "stable") for a in (reading.answers[0], forgetful)
    )
    hit, hit_alone, close = (
        ranked[:, 0] == receiver,
        unaided[:, 0] == receiver,
        (ranked[:, :3] == receiver[:, None]).any(1),
    )
    causes = np.select([hit, receiver < 0, hit_alone, close], range(4), 4)
    return np.where(passed | (receiver >= 0), causes, NOBODY)
