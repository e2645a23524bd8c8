"""Ways to vary a training match, or hide part of it so that the model learns to do without."""

from typing import Any

import numpy as np

from pitchmamba.data.sense.line_ups import Side
from pitchmamba.pipeline.features.batch import Prepared
from pitchmamba.pipeline.features.featuriser import Featuriser
from pitchmamba.pipeline.features.habits import counts_of, first_odds, tables
from pitchmamba.pipeline.features.messages import without_positions
from pitchmamba.pipeline.features.records import CHANGE, NOBODY, Array, State, clone, copied
from pitchmamba.pipeline.features.state import new_state
from pitchmamba.pipeline.features.vocabulary import STRANGER
from pitchmamba.pipeline.training.rewriting import Habits, rewritten


def as_strangers(match: Prepared, share: float, random: np.random.Generator) -> Prepared:
    """Hide some identities, so that the model learns to do without them."""
    state = copied(match.state)
    state.players["identity"][random.random(state.players.shape) < share] = STRANGER
    hidden = random.random(2) < share
    state.players["identity"][hidden[state.players["team"]]] = STRANGER
    return match._replace(state=state, teams=np.where(hidden, STRANGER, match.teams))


def blinded(match: Prepared) -> Prepared:
    """Hide the observed positions, so that the model also learns to play on without them."""
    return match._replace(messages=without_positions(match.messages))


def jittered(match: Prepared, metres: float, random: np.random.Generator) -> Prepared:
    """Shake the observed positions, so that the model cannot learn frames by heart."""
    sightings = clone(match.messages.sightings)
    for axis in "xy":
        sightings[axis] += metres * random.standard_normal(len(sightings), np.float32)
    return match._replace(messages=match.messages._replace(sightings=sightings))


def without_roles(match: Prepared) -> Prepared:
    """As with socceraction's line-ups of Wyscout's matches."""
    return match._replace(state=_unsorted(match.state, keeps_starters=True))


def without_line_up(match: Prepared, featuriser: Featuriser) -> Prepared:
    """As in a SPADL table: no roles or changes, and players come and go as their actions show."""
    state, feed, sides = (
        _unsorted(match.state, keeps_starters=False),
        match.messages,
        (Side(), Side()),
    )
    changes = [
        (action, NOBODY if leaves is None else leaves, enters)
        for action, (team, player) in enumerate(feed.openings[["team", "player"]].tolist())
        if player != NOBODY
        for leaves, enters in sides[team].sees(player)
    ]
    feed = feed._replace(changes=np.array(changes, CHANGE))
    nodes = featuriser.count_nodes(state, feed)
    return match._replace(state=state, messages=feed, nodes=-(-nodes // 2) * 2)  # fewer shapes


def _unsorted(state: State, keeps_starters: bool) -> State:
    players = state.players[0, : state.match["squad_size"][0]]
    teams, identities = players["team"].tolist(), players["identity"].tolist()
    unsorted = new_state(
        teams, [0] * len(players), identities, players["on_pitch"] * keeps_starters
    )
    return unsorted._replace(logged=state.logged)


class InventedProviders:
    """Ways of logging that are drawn at random, each with a table of counts as a real one has."""

    #: How many there are; how often one's table is withheld; and how often a feed names no provider.
    COUNT, UNKNOWN, UNNAMED = 200, 0.25, 0.4

    def __init__(self, featuriser: Featuriser, samples: list[Prepared], seed: int):
        self.featuriser, self.samples, self.seed = featuriser, samples, seed
        self._made: dict[int, tuple[Habits, Array]] = {}

    def logging(self, match: Prepared, share: float, random: np.random.Generator) -> Prepared:
        """The match as it is, or with this chance as one of them logs it. Users' own features and
        targets describe the real actions, so nothing is then rewritten."""
        state, declared = copied(match.state), self.featuriser.declared
        known: list[Any] = list(declared.habits.values())
        if random.random() < share and not (self.featuriser.graph.features or declared.targets):
            habits, counts = self._provider(int(random.integers(self.COUNT)))
            state.logged["odds"] = first_odds(declared.habits, "")
            if random.random() > self.UNKNOWN:
                name = random.choice(list(declared.habits))
                known = list((declared.habits | {name: counts}).values())
                state.logged["odds"] = first_odds(declared.habits, name)
            match = rewritten(match, habits, random)._replace(ways=tables(known))
        if random.random() < self.UNNAMED:
            state.logged["odds"] = first_odds(declared.habits, "")
        return match._replace(state=state)

    def _provider(self, number: int) -> tuple[Habits, Array]:
        if number not in self._made:
            random = np.random.default_rng([self.seed, number])
            habits = Habits.draw(random)
            feeds = (rewritten(match, habits, random).messages for match in self.samples)
            self._made[number] = habits, np.sum([counts_of(feed) for feed in feeds], 0)
        return self._made[number]
