"""A match as another provider might have logged it, with habits that are drawn at random.

The football stays, and the logging changes. A model that meets many such providers has to read each
one's habits off its table of counts, and so can read a real provider's too.
"""

from dataclasses import dataclass

import numpy as np

from pitchmamba.data import spadl
from pitchmamba.data.action_sets import SPADL
from pitchmamba.pipeline.features import labels, messages
from pitchmamba.pipeline.features.batch import Prepared
from pitchmamba.pipeline.features.records import (
    LENGTH,
    N_BODYPARTS,
    N_LOGGED,
    NOBODY,
    OPENING,
    PITCH,
    SETTLED,
    WIDTH,
    Array,
    clone,
    joined,
    points,
    records,
    taken,
)

Random = np.random.Generator
#: ``source`` is the real action that a row is, or comes just before.
_ROW = np.dtype(
    [(name, "f8") for name in ("seconds",)]
    + [(name, "f8", (2,)) for name in ("start", "end")]
    + [
        (name, "i4")
        for name in (
            "period",
            "team",
            "player",
            "kind",
            "bodypart",
            "result",
            "receiver",
            "source",
            "real",
        )
    ]
)
_FOOT, _HEAD, _OTHER, _EITHER, _LEFT, _RIGHT = range(N_BODYPARTS)
_ON_THE_BALL = "pass", "cross", "shot", "take_on", "bad_touch"
_KEEPING = "keeper_pick_up", "keeper_claim", "keeper_punch"
_PASS_MS = 14.0
#: Types that one provider logs as another, and the share of providers that do.
_CONFUSED = {
    ("cross", "pass"): 0.15,
    ("freekick_crossed", "freekick_short"): 0.2,
    ("corner_crossed", "corner_short"): 0.1,
    ("corner_short", "corner_crossed"): 0.3,
    ("interception", "tackle"): 0.3,
    ("interception", "clearance"): 0.3,
    ("clearance", "pass"): 0.3,
    ("keeper_save", "keeper_claim"): 0.3,
}


def _id(name: str) -> int:
    return spadl.TYPES.index(name)


def _is(rows: Array, *names: str) -> Array:
    return SPADL.among(names, rows["kind"])


@dataclass(frozen=True)
class Habits:
    """Each number is the chance that something is logged so, wherever it could be."""

    #: For each type: that it is logged at all, that it has no end, and as which type it is logged.
    logged: Array
    endless: Array
    retyped: Array
    #: That the ball is met before the place of the next action, and that this is logged as a carry.
    met_early: float
    carries: float
    carry_ms: float
    take_ons: float
    tackled: float
    losses: float
    miscontrols: float
    keeping: Array
    hoofs: float
    #: How each type's results lean, where a provider judges them.
    successes: Array
    names_receivers: bool
    names_feet: bool
    #: Whether restarts and saves have places of their own, and not a converter's.
    own_places: bool
    place_noise_m: float
    clock_step_s: float
    clock_noise_s: float

    @classmethod
    def draw(cls, random: Random) -> "Habits":
        def sometimes(share: float, low: float = 0.2, high: float = 1.0) -> float:
            return random.uniform(low, high) * (random.random() < share)

        logged, endless, retyped = np.ones(N_LOGGED), np.zeros(N_LOGGED), np.eye(N_LOGGED)
        for name in ("interception", "take_on", "tackle", "dribble", "clearance", "bad_touch"):
            logged[_id(name)] = random.choice([0, random.uniform(0.1, 1), 1], p=[0.25, 0.45, 0.3])
        for names in (("foul",), ("keeper_save",), SPADL.restarts[:6], ("pass",)):
            logged[SPADL.ids(names)] = 1 - sometimes(0.08, 0.2, 0.5 if "pass" in names else 1.6)
        endless[SPADL.ids(("interception", "tackle", "take_on"))] = random.random() < 0.7
        for (real, written), share in _CONFUSED.items():
            retyped[_id(real), _id(written)] = sometimes(share, 0.1, 3)
        for _ in range(2):
            retyped[tuple(random.choice(N_LOGGED, 2))] += sometimes(0.3, 0, 0.5)
        retyped[list(spadl.SHOTS)], retyped[:, list(spadl.SHOTS)] = 0, 0
        retyped[spadl.SHOTS, spadl.SHOTS] = 1
        judged = np.full(N_LOGGED, np.nan)
        judged[SPADL.ids(("interception", "tackle", "clearance"))] = random.choice(
            [np.nan, 0.5, 1], 3
        )
        carries = sometimes(0.45, 0.35, 1.15)
        return cls(
            logged,
            endless,
            retyped / retyped.sum(1, keepdims=True),
            met_early=1.0 if carries else sometimes(0.85, 0.6),
            carries=carries,
            carry_ms=random.uniform(1.6, 3.6),
            take_ons=sometimes(0.7, 0.005, 0.04),
            tackled=sometimes(0.6, 0.3, 1.3),
            losses=sometimes(0.8, 0.2, 0.9),
            miscontrols=sometimes(0.8, 0.2, 0.8),
            keeping=sometimes(0.75, 0.3, 1.2) * random.dirichlet([1, 1, 0.3]),
            hoofs=sometimes(0.5, 0.1, 0.7),
            successes=judged,
            names_receivers=random.random() < 0.5,
            names_feet=random.random() < 0.5,
            own_places=random.random() < 0.85,
            place_noise_m=sometimes(0.9, 0.2, 0.6),
            clock_step_s=random.choice([0.001, 0.04, 1], p=[0.55, 0.2, 0.25]),
            clock_noise_s=sometimes(0.4, 0.05, 0.6),
        )


def rewritten(match: Prepared, habits: Habits, random: Random) -> Prepared:
    """Observed positions stay with their actions, and then no place is moved."""
    framed, rows = bool(len(match.messages.sightings)), _rows_of(match)
    goal = (rows["result"] == spadl.OWNGOAL) | (
        _is(rows, *SPADL.shots) & (rows["result"] == spadl.SUCCESS)
    )
    opens = np.diff(rows["period"], prepend=0) > 0
    rows = taken(rows, goal | opens | (random.random(len(rows)) < habits.logged[rows["kind"]]))
    _retype(rows, habits, random)
    if not framed:
        _move(rows, habits, random)
    rows = _with_duels(rows, habits, random)
    rows = _with_keeping(rows, match.state.players["role"][0], habits, random)
    if not framed:
        rows = _with_carries(rows, habits, random)
    _restyle(rows, habits, random)
    return _as_prepared(match, rows, habits)


def _rows_of(match: Prepared) -> Array:
    feed, later = match.messages, match.labels
    return records(
        _ROW,
        len(later),
        **{name: feed.openings[name] for name in ("seconds", "period", "team", "player")},
        **{name: later[name] for name in ("end", "result", "receiver")},
        start=points(feed.openings),
        kind=later["type"],
        bodypart=feed.outcomes["bodypart"],
        source=np.arange(len(later)),
        real=True,
    )


def _earlier(rows: Array) -> tuple[Array, Array]:
    """The row before each, and the seconds since it; 0 where a period begins."""
    before = taken(rows, np.maximum(np.arange(len(rows)) - 1, 0))
    return before, (rows["seconds"] - before["seconds"]) * (rows["period"] == before["period"])


def _inserted(rows: Array, at: Array, new: Array) -> Array:
    """Each new row comes just before the row at its place in ``at``, and in their own order."""
    new["real"], new["receiver"] = False, NOBODY
    order = np.argsort(np.append(at, np.arange(len(rows))), kind="stable")
    return taken(joined([new, rows]), order)


def _retype(rows: Array, habits: Habits, random: Random) -> None:
    def chance(share: float) -> Array:
        return random.random(len(rows)) < share

    rows["kind"] = (
        habits.retyped.cumsum(1)[rows["kind"], :-1] < random.random((len(rows), 1))
    ).sum(1)
    lost = _is(rows, "pass") & (rows["result"] == spadl.FAIL)
    length, won = (
        np.linalg.norm(rows["end"] - rows["start"], axis=1),
        _earlier(rows)[0]["team"] != rows["team"],
    )
    rows["kind"][lost & won & (rows["start"][:, 0] < 35) & chance(habits.hoofs)] = spadl.CLEARANCE
    slips = lost & (length < 7) & chance(habits.miscontrols / 2)
    rows["kind"][slips], rows["end"][slips] = _id("bad_touch"), rows["start"][slips]
    leaning = habits.successes[rows["kind"]]
    judged = np.isfinite(leaning) & (rows["result"] <= spadl.SUCCESS)
    rows["result"][judged] = (random.random(len(rows)) < leaning)[judged]
    endless = habits.endless[rows["kind"]] > 0
    rows["end"][endless] = rows["start"][endless]


def _move(rows: Array, habits: Habits, random: Random) -> None:
    """Take places off Wyscout's grid. An end that was the next start still is."""
    joins = np.linalg.norm(rows["end"][:-1] - rows["start"][1:], axis=1) < 0.01
    stays = np.linalg.norm(rows["end"] - rows["start"], axis=1) < 0.01
    for point in ("start", "end"):
        on_line = (rows[point] < 0.01) | (rows[point] > PITCH - 0.01)
        noise = habits.place_noise_m * random.standard_normal((len(rows), 2))
        rows[point] += noise * np.where(on_line, 0.3 * habits.own_places, 1)
    if habits.own_places:
        kicks, saves, shots = (
            _is(rows, *names) for names in (["goalkick"], ["keeper_save"], SPADL.shots)
        )
        rows["start"][kicks] = random.uniform((4, 25), (6, 43), (kicks.sum(), 2))
        rows["start"][saves] += random.normal(0, 1.2, (saves.sum(), 2))
        unknown = np.isnan(rows["end"][:, 0]) & ~shots
        rows["end"][unknown] = rows["start"][unknown] + random.normal(0, 2.5, (unknown.sum(), 2))
        aims = random.normal((LENGTH, WIDTH / 2), (1, 3), (shots.sum(), 2))
        way = np.where(
            stays[shots] | np.isnan(rows["end"][shots, 0]),
            random.uniform(0.05, 0.4, shots.sum()),
            1,
        )
        rows["end"][shots] = rows["start"][shots] + way[:, None] * (aims - rows["start"][shots])
        stays &= ~shots
    rows["end"][:-1][joins] = rows["start"][1:][joins]
    rows["end"][stays] = rows["start"][stays]


def _someone(rows: Array, at: Array, team: Array, random: Random) -> Array:
    """A player of that team who has acted shortly before each of these rows."""
    near = (at[:, None] - random.integers(1, 40, (len(at), 12))).clip(0)
    ours = rows["team"][near] == team[:, None]
    return np.where(ours.any(1), rows["player"][near[np.arange(len(at)), ours.argmax(1)]], NOBODY)


def _with_duels(rows: Array, habits: Habits, random: Random) -> Array:
    """Take-ons that are won, and the moment at which a team that had the ball lost it."""
    (before, gap), size = _earlier(rows), len(rows)
    in_play = (gap > 0.8) & ~SPADL.among(SPADL.restarts, rows["kind"])
    arrived = _is(before, *SPADL.passes, "dribble") & (before["result"] == spadl.SUCCESS)
    upfield = 2 * rows["start"][:, 0] / LENGTH
    beats = (
        in_play & _is(rows, *_ON_THE_BALL[:3]) & (random.random(size) < habits.take_ons * upfield)
    )
    turned = in_play & (before["team"] != rows["team"]) & ~_is(rows, "keeper_save", "foul")
    loses = turned & ~beats & (random.random(size) < habits.losses * np.where(arrived, 1, 0.15))
    at = np.flatnonzero(beats | loses)
    lost, attack, defence = loses[at], taken(rows, at), taken(rows, at)
    for half, other in ((attack, lost), (defence, ~lost)):
        half["team"] ^= other
        half["player"][other] = _someone(rows, at, half["team"], random)[other]
        half["start"][other] = PITCH - half["start"][other]
    back, earlier = (
        random.normal((2, 0), 2.5, (len(at), 2)),
        np.minimum(gap[at] / 2, random.uniform(0.3, 2, len(at))),
    )
    attack["start"] -= back
    defence["start"] += back
    slips = lost & (random.random(len(at)) < habits.miscontrols)
    attack["kind"], attack["result"] = np.where(slips, _id("bad_touch"), _id("take_on")), ~lost
    defence["kind"], defence["result"] = _id("tackle"), lost & (random.random(len(at)) < 0.65)
    for half in (attack, defence):
        half["end"], half["seconds"], half["bodypart"] = (
            half["start"],
            half["seconds"] - earlier,
            _FOOT,
        )
    tackles = ~slips & (random.random(len(at)) < np.where(lost, 0.85, habits.tackled - 0.3))
    shown = ~lost | slips | (random.random(len(at)) < 0.3 + 15 * habits.take_ons)
    return _inserted(
        rows, np.append(at[shown], at[tackles]), joined([attack[shown], defence[tackles]])
    )


def _with_keeping(rows: Array, roles: Array, habits: Habits, random: Random) -> Array:
    before, gap = _earlier(rows)
    keeps = (
        (roles[rows["player"]] == spadl.GOALKEEPER) & (rows["player"] != NOBODY) & _is(rows, "pass")
    )
    keeps &= (before["team"] != rows["team"]) & (gap > 1.5) & (rows["start"][:, 0] < 18)
    at = np.flatnonzero(keeps & (random.random(len(rows)) < habits.keeping.sum()))
    new = taken(rows, at)
    if len(at):
        new["kind"] = random.choice(
            SPADL.ids(_KEEPING), len(at), p=habits.keeping / habits.keeping.sum()
        )
    new["start"] = new["end"] = new["start"] * (0.7, 1) + random.normal(0, 2, (len(at), 2))
    new["seconds"] -= gap[at] - np.minimum(gap[at] / 2, random.uniform(1, 3.5, len(at)))
    new["result"], new["bodypart"] = spadl.SUCCESS, _OTHER
    return _inserted(rows, at, new)


def _with_carries(rows: Array, habits: Habits, random: Random) -> Array:
    """The time that the ball was not in flight is time that the player had it, and moved."""
    (before, gap), size = _earlier(rows), len(rows)
    flight = np.nan_to_num(before["end"] - before["start"])
    length = np.linalg.norm(flight, axis=1)
    spare = (gap - (length > 0) * (0.35 + length / _PASS_MS)).clip(max=14) * random.uniform(
        0.75, 1, size
    )
    had_it = _is(rows, *_ON_THE_BALL) & ~_is(before, "dribble", "foul") & (gap > 0.2) & (gap < 25)
    had_it &= random.random(size) < habits.met_early / (1 + np.exp(-(spare - 0.1).clip(-5) / 0.3))
    seconds, same = spare.clip(0.04, np.maximum(0.04, 0.9 * gap)), before["team"] == rows["team"]
    onward = flight * np.where(same, 1, -1)[:, None] / (length[:, None] + 3)
    heading = np.array([0.6, 0]) + 0.7 * onward + 0.8 * random.standard_normal((size, 2))
    distance = np.minimum(
        habits.carry_ms * seconds * random.lognormal(-0.2, 0.7, size), 8 * seconds + 1
    )
    met = rows["start"] - heading * (distance / np.linalg.norm(heading, axis=1))[:, None]
    met = met.clip(0.3, PITCH - 0.3)
    passed = had_it & same & _is(before, *SPADL.passes) & (before["result"] == spadl.SUCCESS)
    rows["end"][:-1][passed[1:]] = met[passed]
    continues = same & (length == 0)  # as after a take-on
    met[continues & (before["player"] == rows["player"])] = before["start"][
        continues & (before["player"] == rows["player"])
    ]
    at = np.flatnonzero(had_it & (random.random(size) < habits.carries * np.where(same, 1, 0.75)))
    new = taken(rows, at)
    new["kind"], new["result"], new["bodypart"] = _id("dribble"), spadl.SUCCESS, _FOOT
    new["end"], new["start"], new["seconds"] = (
        new["start"].copy(),
        met[at],
        new["seconds"] - seconds[at],
    )
    return _inserted(rows, at, new)


def _restyle(rows: Array, habits: Habits, random: Random) -> None:
    for point in ("start", "end"):
        rows[point] = rows[point].clip(0, PITCH)
    kicked = (rows["bodypart"] == _FOOT) | (rows["bodypart"] >= _LEFT)
    rows["bodypart"][kicked] = _FOOT
    if habits.names_feet:
        named = kicked & _is(rows, *SPADL.passes, *SPADL.shots, "clearance")
        rows["bodypart"][named] = np.where(random.random(named.sum()) < 0.3, _LEFT, _RIGHT)
    if habits.own_places:
        either = rows["bodypart"] == _EITHER
        rows["bodypart"][either] = np.where(random.random(either.sum()) < 0.95, _HEAD, _OTHER)
        rows["bodypart"][_is(rows, "throw_in", "keeper_save")] = _OTHER
    tied = _earlier(rows)[1] == 0
    seconds = rows["seconds"] + habits.clock_noise_s * random.standard_normal(len(rows))
    seconds = np.where(tied, 0, seconds // habits.clock_step_s * habits.clock_step_s).clip(0)
    rows["seconds"] = np.maximum.accumulate(seconds + 1e5 * rows["period"]) - 1e5 * rows["period"]


def _as_prepared(match: Prepared, rows: Array, habits: Habits) -> Prepared:
    old, source, size = match.messages, rows["source"], len(rows)
    openings = records(
        OPENING,
        size,
        x=rows["start"][:, 0],
        y=rows["start"][:, 1],
        **{n: rows[n] for n in ("seconds", "period", "team", "player")},
    )
    following = taken(rows, np.minimum(np.arange(size) + 1, size - 1))
    next_mate = (following["team"] == rows["team"]) & (following["player"] != rows["player"])
    receiver = np.where(
        next_mate & (following["period"] == rows["period"]), following["player"], NOBODY
    )
    receiver = np.where(
        habits.names_receivers & (rows["receiver"] != NOBODY), rows["receiver"], receiver
    )
    receiver[~_is(rows, *SPADL.passes) | (rows["result"] != spadl.SUCCESS)] = NOBODY
    named = receiver if habits.names_receivers else NOBODY
    settled, changes = np.zeros(size, SETTLED), clone(old.changes)
    settled[1:] = messages.settled_of(rows["result"], rows["end"])[:-1]
    changes["action"] = np.searchsorted(source, changes["action"])
    feed = messages.with_positions_of(old, np.where(rows["real"], source, NOBODY))._replace(
        openings=openings,
        settled=settled,
        outcomes=messages.outcomes_of(
            SPADL, rows["kind"], rows["bodypart"], rows["result"], rows["end"], named
        ),
        changes=changes[changes["action"] < size],
        rows=old.rows[source],
        custom=old.custom[source],
    )
    later = labels.Later(
        rows["result"], rows["end"], receiver, NOBODY, match.labels["provider_xg"][source], np.nan
    )
    return match._replace(
        messages=feed, labels=labels.action_labels(SPADL, feed, later, 0), nodes=match.nodes + 1
    )
