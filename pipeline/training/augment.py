"""Ways to vary a training match, or hide part of it so that the model learns to do without."""

import numpy as np

from pitchmamba.pipeline.graphs.batch import Featuriser, Prepared, copied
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
    """As in a SPADL table: no roles or changes, and each player is there from his first action."""
    state, feed = new_state(), match.messages
    players = match.state.players[0, : match.state.match["squad_size"][0]]
    enrol(state, players["team"].tolist(), [0] * len(players), players["identity"].tolist())
    feed = feed._replace(changes=feed.changes[:0])
    nodes = featuriser.count_nodes(state, feed)
    return match._replace(state=state, messages=feed, nodes=-(-nodes // 2) * 2)  # fewer shapes
