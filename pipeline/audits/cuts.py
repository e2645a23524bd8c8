"""Cut the raw feed at a moment, load it again, and see whether anything earlier has moved."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import torch
from torch import Tensor

from pitchmamba.data import Match, spadl
from pitchmamba.data.feed import Cut, Feed
from pitchmamba.data.match import OPENING
from pitchmamba.data.tracking.motion import has_left
from pitchmamba.pipeline.features.batch import people_of
from pitchmamba.pipeline.features.custom import player_features
from pitchmamba.pipeline.features.records import PADDING, Array
from pitchmamba.pipeline.inference.answers import answers
from pitchmamba.pipeline.inference.columns import candidate_columns, ending_columns, opening_columns
from pitchmamba.pipeline.run.run import Run

TOLERANCE = 1e-4
#: Values by name, each with one row per action.
Snapshot = dict[str, Array]


def snapshots(run: Run, match: Match) -> tuple[Snapshot, Snapshot]:
    """Everything that is meant to be known as each action begins, and as it ends."""
    batch = run.batch(match)
    graphs, frames = batch.graphs, batch.frames

    def columns(block: str, values: Tensor, kind: str = "") -> Snapshot:
        names = (name.removeprefix("own:") for name in run.network.sizes.features.get(block, ()))
        return {f"{kind or block} feature {n}": values[..., i].numpy() for i, n in enumerate(names)}

    squad = torch.zeros_like(frames.nodes.features)
    squad[frames.anonymous] = frames.squad.features
    real = graphs.spots["kind"] != PADDING
    begun = columns("event", frames.events) | columns("node", frames.nodes.features)
    begun |= columns("edge", frames.edges) | columns("node", squad, "squad")
    begun |= columns("shot", frames.shots)
    pairs = (
        frames.pairs
        if frames.pairs.numel()
        else torch.zeros(len(squad), 1, 1, frames.pairs.shape[-1])
    )
    begun |= columns("pair", pairs)
    begun |= {
        "the players' identities": people_of(graphs)["identity"],
        "the teams' identities": frames.teams.numpy(),
        "the edges": graphs.neighbours * real[..., None],
        "the walk tokens": frames.members.numpy(),
    }
    ended = columns("outcome", batch.endings.features) | columns(
        "shot", batch.endings.shots, "taken shot"
    )
    ended["the named recipient"] = batch.endings.recipient.numpy()
    ended["the known end"] = batch.endings.anchor.numpy()

    first, second = answers(run, batch)
    candidates = candidate_columns(first, graphs, None)
    offered = np.arange(candidates["p"].shape[1]) < graphs.notes["teammates"][:, None]
    predicted = opening_columns(first, graphs) | {
        f"candidates.{n}": candidates[n] * offered for n in ("p", "p_pass")
    }
    for snapshot, values in ((begun, predicted), (ended, ending_columns(second, graphs))):
        for name, value in values.items():
            # Metres and seconds are compared on the scale of the pitch and of a stoppage. A
            # likeliest class may flip on a tie, and its chances are compared anyway.
            if name not in ("pred_type", "next_player_id"):
                snapshot[f"prediction {name}"] = np.nan_to_num(value) / (
                    100 if name.endswith(("_x", "_y", "_s")) else 1
                )
    return begun, ended


def sample_moments(
    match: Match, count: int, turn: int, random: np.random.Generator
) -> Iterator[Cut]:
    """Half at random, and half where converters look ahead, a goal is due or a player is changed.

    Those kinds take turns, and ``turn`` counts the matches before this one.
    A derived row exists only once later events have come, so its moment is the next action's start.
    """
    actions = match.actions
    kind, result = actions["type_id"].to_numpy(), actions["result_id"].to_numpy()
    usable = ~actions["derived"].to_numpy()
    changed = np.isin(np.arange(len(kind)), match.changes["action_id"].to_numpy())
    tricky = [
        *(
            kind == t
            for t in spadl.type_ids("clearance", "goalkick", "interception", "dribble", "tackle")
        ),
        result == spadl.OFFSIDE,
        np.isin(kind, spadl.SHOTS),
        changed,
        actions["receiver_id"].is_not_null().to_numpy(),
    ]
    pools = [rows for mask in tricky if len(rows := np.flatnonzero(mask & usable))]
    for number in range(count if usable.any() else 0):
        pool = (
            pools[(turn * count + number) // 2 % len(pools)]
            if number % 2 and pools
            else np.flatnonzero(usable)
        )
        action = int(random.choice(pool))
        yield from (Cut.at(match, action, ended) for ended in (False, True))


def invented_action(match: Match) -> str | None:
    """An action with no raw event behind it, in a feed that has ids, was made from its neighbours."""
    ids = match.actions["original_event_id"]
    if 0 < ids.null_count() < len(ids):
        rows = match.actions.filter(ids.is_null(), type_id=spadl.TYPES.index("dribble"))[
            "action_id"
        ]
        if len(rows):
            return (
                f"Match {match.info.game_id}, action {rows[0]}: this dribble has no raw event, "
                "so it was inserted."
            )
    return None


def ball_in_flight(match: Match) -> Iterator[str]:
    """A frame that shows where the ball is going has the answer in it."""
    ball, actor = (match.positions.filter(kind=kind) for kind in ("ball", "actor"))
    both, names = ball.join(actor, "action_id", maintain_order="left"), ["x", "y", "vx", "vy"]
    left = has_left(both[names].to_numpy(), both[[f"{name}_right" for name in names]].to_numpy())
    if left.any():
        action = match.actions["given_id"][both["action_id"][int(left.argmax())]]
        yield (
            f"Match {match.info.game_id}, action {action}: the "
            f"ball has already left the player in its frame, as in {left.sum()} of {len(left)}."
        )


def unsteady_features(run: Run, match: Match, action: int) -> Iterator[str]:
    """A feature of players must not read other actions' rows, which a live feed does not have."""
    if names := run.featuriser.declared.own("node"):
        spots, rows = run.batch(match).graphs.spots, np.arange(match.actions.height)
        whole, alone = (player_features(match, r, spots[r], names) for r in (rows, rows[[action]]))
        for name, moved in zip(names, np.abs(whole[action] - alone[0]).max(0), strict=True):
            if moved > TOLERANCE:
                yield (
                    f"Match {match.info.game_id}, action {action}: node feature {name} reads other "
                    "actions' rows of players. Read the past from the match."
                )


def leak_at(
    run: Run, feed: Feed, match: Match, whole: tuple[Snapshot, Snapshot], moment: Cut
) -> str | None:
    """What differs between the whole match and its feed as it stood at the moment."""
    known, when, ids = (
        moment.action_id + 1,
        "ends" if moment.ended else "begins",
        match.actions["given_id"],
    )
    cause = f"when the feed is cut as action {ids[moment.action_id]} {when}"
    cut = feed.cut(moment).convert()
    if (row := _first_other_row(match, cut, known)) is not None or cut is None:
        return f"Match {match.info.game_id}, action {ids[row or 0]}: its existence or opening changes {cause}."
    limits = known, known - (not moment.ended)
    for before, after, rows in zip(whole, snapshots(run, cut), limits, strict=True):
        moved = {
            name: row
            for name in before
            if (row := _first_moved(before[name][:rows], after[name][:rows])) is not None
        }
        if moved:
            # Inputs come first, so the one named is the cause rather than an effect.
            name = next(iter(moved))
            more = f" ({len(moved) - 1} more values change with it)" if len(moved) > 1 else ""
            return f"Match {match.info.game_id}, action {ids[moved[name]]}: {name} changes {cause}{more}."
    return None


def _first_other_row(match: Match, cut: Match | None, rows: int) -> int | None:
    if cut is None:
        return 0
    size = min(rows, cut.actions.height)
    before, after = match.actions[:size], cut.actions[:size]
    same = (
        pl.DataFrame(
            (before[c] - after[c]).abs() <= TOLERANCE
            if kind == pl.Float64
            else before[c].eq_missing(after[c])
            for c, kind in OPENING.items()
        )
        .select(pl.all_horizontal(pl.all()))
        .to_series()
    )
    return same.arg_min() if not same.all() else size if size < rows else None


def _first_moved(before: Array, after: Array) -> int | None:
    """Either may be padded with zeros further than the other."""
    shape = np.maximum(before.shape, after.shape)
    before, after = (
        np.pad(v, [(0, n) for n in shape - v.shape]) if (shape > v.shape).any() else v
        for v in (before, after)
    )
    still = np.abs(before - after) <= TOLERANCE
    return None if still.all() else int(np.nonzero(~still)[0][0])
