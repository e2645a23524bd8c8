"""How the feed logs football: which type usually follows which.

Providers differ far more in this than teams do. Each known way of logging is a table of counts. The
match's own past says which of them this is, and then corrects it.
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pitchmamba.data import spadl
from pitchmamba.data.files import read_json
from pitchmamba.models.inputs import USUAL_LOG
from pitchmamba.models.kernels.compiling import inner
from pitchmamba.pipeline.features.declare import HABITS, TYPES, Feature, needing
from pitchmamba.pipeline.features.records import (
    CONTEXTS,
    N_LOGGED,
    NOBODY,
    RELATIONS,
    WAYS,
    Array,
    Messages,
    Record,
)

SHIPPED = Path(__file__).with_name("habits.json")
#: Who acts next, in the order of the next type's heads.
_TEAMMATE, _OPPONENT, _HIMSELF = range(RELATIONS)
#: How many actions of a context a known table is worth, and the table for any other feed.
_KNOWN, _UNKNOWN = 80.0, 4.0
#: The log-odds that a feed which names its provider logs as that provider does.
_NAMED = 8.0
_SUCCESS = spadl.SUCCESS
#: Providers whose events are Opta's.
_FAMILIES = {"statsperform": "opta", "whoscored": "opta"}

EVENT_FEATURES = needing(
    HABITS, Feature("usual_type", "The logarithm of each type's chance, by the table", size=TYPES)
)
OUTCOME_FEATURES = needing(
    HABITS,
    Feature(
        "usual_relation", "That of a team-mate, an opponent and himself acting next", size=RELATIONS
    ),
    Feature("usual_next", "That of each next type, for each of the three", size=RELATIONS * TYPES),
)


def shipped() -> dict[str, Any]:
    return read_json(SHIPPED)


def family(provider: str) -> str:
    return _FAMILIES.get(provider, provider)


def counts_of(feed: Messages) -> Array:
    """(CONTEXTS, types): how often each type follows each type, result and kind of actor."""
    now, before = feed.openings[1:], feed.openings[:-1]
    again = (now["player"] == before["player"]) & (now["player"] != NOBODY)
    relation = np.select([now["team"] != before["team"], again], [_OPPONENT, _HIMSELF], _TEAMMATE)
    success = feed.settled["result"][1:] == _SUCCESS
    context = (feed.outcomes["type"][:-1] * 2 + success) * RELATIONS + relation
    counts = np.zeros((CONTEXTS, N_LOGGED), int)
    np.add.at(
        counts,
        (np.where(now["period"] == before["period"], context, -1), feed.outcomes["type"][1:]),
        1,
    )
    counts[-1, feed.outcomes["type"][0]] += 1
    return counts


def tables(known: Sequence[Any]) -> Array:
    """(WAYS, CONTEXTS, types + 1), from each way's counts. The last way is any other.

    A row holds the chances of the types, and then that of the relation.
    """
    counts = [np.array(each, float) for each in known][: WAYS - 1]
    pooled = sum(each * 2000 / each.sum() for each in counts)
    result = np.zeros((WAYS, CONTEXTS, N_LOGGED + 1), np.float32)
    result[:] = vague = _smoothed(pooled, np.full((CONTEXTS, N_LOGGED + 1), 1 / N_LOGGED), 3.0)
    for way, each in enumerate(counts):
        result[way] = _smoothed(each, vague, 1.0)
    return result


def _smoothed(counts: Any, prior: Array, weight: float) -> Array:
    shares = (counts.sum(0) + 0.5) / counts.sum()
    leaning = prior[:, :-1] * np.sqrt(shares)
    types = counts + weight * leaning / leaning.sum(1, keepdims=True)
    relations = counts[:-1].sum(1).reshape(-1, RELATIONS) + 0.5
    relations = np.append(relations / relations.sum(1, keepdims=True), 1)
    return np.column_stack([types / types.sum(1, keepdims=True), relations])


def first_odds(known: Mapping[str, Any], provider: str) -> Array:
    """Each way's log-odds before the first action."""
    odds = np.full(WAYS, -1e3)
    odds[: len(known)], odds[-1] = [_NAMED * (name == family(provider)) for name in known], 0
    return odds


@inner
def context_of(earlier: Record, action: Record, follows: bool) -> int:
    if not follows:
        return CONTEXTS - 1
    again = earlier.player == action.player and action.player != NOBODY
    relation = _OPPONENT if earlier.team != action.team else _HIMSELF if again else _TEAMMATE
    return (earlier.type * 2 + (earlier.result == _SUCCESS)) * RELATIONS + relation


@inner
def _chance(logged: Record, ways: Array, way: int, context: int, kind: int) -> float:
    weight = _KNOWN if way < WAYS - 1 else _UNKNOWN
    return (logged.counts[context, kind] + weight * ways[way, context, kind]) / (
        logged.totals[context] + weight
    )


@inner
def count(logged: Record, ways: Array, kind: int) -> None:
    """Learn from a finished action, whose context was noted as it began."""
    best = -math.inf
    for way in range(WAYS):
        logged.odds[way] += math.log(_chance(logged, ways, way, logged.context, kind))
        best = max(best, logged.odds[way])
    for way in range(WAYS):
        logged.odds[way] -= best
    logged.counts[logged.context, kind] += 1
    logged.totals[logged.context] += 1


@inner
def describe_types(logged: Record, ways: Array, context: int, out: Array) -> float:
    """Write each type's chance in this context, and return that of the context's relation."""
    first = context - context % RELATIONS
    seen = 0.0
    for other in range(first, min(first + RELATIONS, CONTEXTS)):
        seen += logged.totals[other]
    total = relation = 0.0
    for way in range(WAYS):
        if logged.odds[way] > -30:
            share, weight = math.exp(logged.odds[way]), _KNOWN if way < WAYS - 1 else _UNKNOWN
            total += share
            relation += (
                share * (logged.totals[context] + weight * ways[way, context, -1]) / (seen + weight)
            )
            for kind in range(N_LOGGED):
                out[kind] += share * _chance(logged, ways, way, context, kind)
    for kind in range(N_LOGGED):
        out[kind] = 1 + math.log(out[kind] / total + np.float32(2e-5)) / USUAL_LOG
    return 1 + math.log(relation / total + 1e-3) / 2


@inner
def weigh_ways(logged: Record, out: Array) -> None:
    total = 0.0
    for way in range(WAYS):
        total += math.exp(logged.odds[way])
    for way in range(WAYS):
        out[way] = math.exp(logged.odds[way]) / total


@inner
def describe_next(logged: Record, ways: Array, action: Record, out: Record) -> None:
    """A result that is not known yet reads as a success."""
    first = (action.type * 2 + (action.result == _SUCCESS or action.result == NOBODY)) * RELATIONS
    for relation in range(RELATIONS):
        chances = out.usual_next[relation * N_LOGGED : (relation + 1) * N_LOGGED]
        out.usual_relation[relation] = describe_types(logged, ways, first + relation, chances)
