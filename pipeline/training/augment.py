"""Ways to vary a training match, or hide part of it so that the model learns to do without."""

import numpy as np

from pitchmamba.data.sense.line_ups import Side
from pitchmamba.pipeline.graphs.batch import Featuriser, Prepared, copied
from pitchmamba.pipeline.graphs.layout import CHANGE, NOBODY
from pitchmamba.pipeline.graphs.messages import clone
from pitchmamba.pipeline.graphs.state import enrol, new_state
from pitchmamba.pipeline.graphs.vocabulary import STRANGER


def as_strangers(match: Prepared, share: float, random: np.random.Generator) -> Prepared:
    """Hide some identities, so that the model learns to do without them."""
    state = copied(match.state)
    state.players["identity"][random.random(state.players.shape) < share] = STRANGER
    hidden = random.random(2) < share
    state.players["identity"][hidden[state.players["team"]]] = STRANGER
    return match._replace(state=state, teams=np.where(hidden, STRANGER, match.teams))


def blinded(match: Prepared) -> Prepared:
    """Hide the observed positions, so that the model also learns to play on without them."""
    feed = match.messages
    none = np.zeros_like(feed.sighting_offsets)
    return match._replace(messages=feed._replace(sighting_offsets=none, view_offsets=none))


def jittered(match: Prepared, metres: float, random: np.random.Generator) -> Prepared:
    """Shake the observed positions, so that the model cannot learn frames by heart."""
    sightings = clone(match.messages.sightings)
    for axis in "xy":
        sightings[axis] += metres * random.standard_normal(len(sightings), np.float32)
    return match._replace(messages=match.messages._replace(sightings=sightings))


def without_line_up(match: Prepared, featuriser: Featuriser) -> Prepared:
    """As in a SPADL table: no roles or changes, and players come and go as their actions show."""
    state, feed = new_state(), match.messages
    players = match.state.players[0, : match.state.match["squad_size"][0]]
    enrol(state, players["team"].tolist(), [0] * len(players), players["identity"].tolist())
    sides = Side(), Side()
    changes = [
        (action, NOBODY if leaves is None else leaves, enters)
        for action, (team, player) in enumerate(feed.openings[["team", "player"]].tolist())
        if player != NOBODY
        for leaves, enters in sides[team].sees(player)
    ]
    feed = feed._replace(changes=np.array(changes, CHANGE))
    nodes = featuriser.count_nodes(state, feed)
    return match._replace(state=state, messages=feed, nodes=-(-nodes // 2) * 2)  # fewer shapes
