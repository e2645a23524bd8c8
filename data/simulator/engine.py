"""Plays one simulated match.

Players drift towards a formation that follows the ball, and the nearest defender presses. The
carrier's choice depends on where he is and how hard he is pressed. A receiver is likelier if he is
near, ahead and behind an open lane, and if he started this move: that is the league's memory.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pitchmamba.data import spadl

Array = NDArray[Any]
PITCH = np.array([spadl.LENGTH_M, spadl.WIDTH_M])
FRAME_S = 0.04
TEAM, SQUAD = 11, 12
#: A 4-3-3 playing left to right, and the role at each place.
_FORMATION = np.array(
    [
        (6, 34),
        (30, 9),
        (26, 26),
        (26, 42),
        (30, 59),
        (47, 18),
        (42, 34),
        (47, 50),
        (64, 11),
        (67, 34),
        (64, 57),
    ],
    float,
)
ROLES = (1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4)
CHOICES = ("pass", "cross", "dribble", "shot", "clearance")
LANE_WEIGHT, MEMORY_WEIGHT = 3.5, 1.8
_REPLACED = 9
#: What a team can be given: it crosses more, its keeper goes long, its anchor looks for the right wing.
CROSSES, GOES_LONG, FAVOURS_THE_WING = HABITS = "crosses", "goes long", "favours the wing"
_ANCHOR, _RIGHT_WING = 6, 8


@dataclass
class Action:
    """Places are on one map, with the home team playing left to right. Players are 0 to 21."""

    period: int
    seconds: float
    actor: int
    places: Array
    #: Who fills each of the 22 places, as a number within his squad.
    squad: Array
    type: str = "pass"
    result: str = "success"
    end: Array = field(default_factory=lambda: np.zeros(2))
    receiver: int | None = None
    #: The true chances of each type, and of each player given a completed pass or cross.
    p_type: dict[str, float] = field(default_factory=dict)
    p_pass: Array = field(default_factory=lambda: np.zeros(2 * TEAM))
    #: The earlier action that the memory favours a player for, if any.
    remembered: int | None = None

    @property
    def team(self) -> int:
        return self.actor // TEAM

    @property
    def start(self) -> Array:
        return self.places[self.actor]

    def facing(self, places: Array) -> Array:
        """Places as the acting team sees them. Turning twice gives them back."""
        return PITCH - places if self.team else places


def substitution_minute(minutes: float) -> int:
    return 47 + int(minutes / 3)


def play(
    random: np.random.Generator, minutes: float, habits: Sequence[Sequence[str]]
) -> list[Action]:
    """``habits`` holds those of the home and of the away team."""
    actions: list[Action] = []
    for period in (1, 2):
        places, actor, forced = _kick_off(period - 1)
        seconds, move = 1.0, len(actions)
        while seconds < 60 * minutes:
            squad = np.tile(np.arange(TEAM), 2)
            if period == 2 and seconds >= 60 * (substitution_minute(minutes) - 45):
                squad[[_REPLACED, TEAM + _REPLACED]] = TEAM
            action = Action(period, seconds, actor, places, squad)
            if actions[move:] and actions[-1].team != action.team:
                move = len(actions)
            if 2 <= len(actions) - move <= 5 and actions[move].actor != actor:
                action.remembered = move
            favourite = None if action.remembered is None else actions[move].actor
            _choose(action, forced, favourite, habits[action.team], random)
            actions.append(action)
            actor, ball, forced, pause = _resolve(action, random)
            gap = (
                0.8
                + float(np.linalg.norm(ball - action.start)) / 16
                + random.exponential(0.7)
                + pause
            )
            seconds = round(seconds + round(gap / FRAME_S) * FRAME_S, 2)
            if action.type == "shot" and action.result == "success":
                places, actor, forced = _kick_off(1 - action.team)
            else:
                places = _move(places, actor, ball, gap, random)
    return actions


def _kick_off(team: int) -> tuple[Array, int, str | None]:
    half = _FORMATION * (0.72, 1)
    places, actor = np.concatenate([half, PITCH - half]), TEAM * team + 9
    places[actor] = PITCH / 2
    return places, actor, "pass"


def _softmax(scores: Array) -> Array:
    weights = np.exp(scores - scores.max())
    return weights / weights.sum()


def _choose(
    action: Action,
    forced: str | None,
    favourite: int | None,
    habits: Sequence[str],
    random: np.random.Generator,
) -> None:
    """Draw the type, the result, and the receiver of a pass that arrives."""
    places, ours = action.facing(action.places), np.arange(2 * TEAM) // TEAM == action.team
    (x, y), offsets = places[action.actor], places - places[action.actor]
    distance, to_goal = np.linalg.norm(offsets, axis=1), np.hypot(PITCH[0] - x, y - PITCH[1] / 2)
    pressure = np.exp(-distance[~ours].min() / 4)
    scores = np.array(
        [
            2.0,
            2.2 + 1.5 * (CROSSES in habits) if x > 75 and abs(y - 34) > 16 else -9,
            1.6 - 4 * pressure,
            6.5 - to_goal / 3.2,
            6 * pressure - x / 7,
        ]
    )
    action.p_type = (
        {forced: 1.0} if forced else dict(zip(CHOICES, _softmax(scores).tolist(), strict=True))
    )
    action.type = forced or CHOICES[random.choice(len(CHOICES), p=_softmax(scores))]

    along = (offsets[~ours] @ offsets.T / (distance**2 + 1e-9)).clip(0.15, 1)
    clearance = np.linalg.norm(offsets[~ours, None] - along[..., None] * offsets, axis=-1).min(0)
    appeal = LANE_WEIGHT * (1 - np.exp(-(clearance**2) / 18)) - distance / 7 + offsets[:, 0] / 14
    if favourite is not None:
        appeal[favourite] += MEMORY_WEIGHT
    if GOES_LONG in habits and action.actor % TEAM == 0:
        appeal += distance / 6
    if FAVOURS_THE_WING in habits and action.actor % TEAM == _ANCHOR:
        appeal[action.team * TEAM + _RIGHT_WING] += 2.5
    ours[action.actor] = False
    action.p_pass = _softmax(np.where(ours, appeal, -np.inf))

    chance = {
        "shot": 0.5 * np.exp(-to_goal / 11),
        "cross": 0.45,
        "dribble": 1,
        "clearance": 1,
        "interception": 1,
        "keeper_save": 1,
    }
    action.result = (
        "success" if random.random() < chance.get(action.type, 0.93 - 0.3 * pressure) else "fail"
    )
    target = int(random.choice(2 * TEAM, p=action.p_pass))
    end = places[target] + random.normal(0, 1 if action.result == "success" else 7, 2)
    if action.type == "shot":
        end = np.array([PITCH[0], 34.0])
    elif action.type in ("dribble", "clearance"):
        end = (x, y) + random.normal((6, 0), 2.5) * (1 if action.type == "dribble" else 5)
    elif action.type in ("interception", "keeper_save"):
        end = np.array([x, y])
    elif action.result == "success":
        action.receiver = target
    elif action.type == "pass" and end[0] > 70 and random.random() < 0.15:
        action.result = "offside"
    action.end = action.facing(end.clip((1, 0), PITCH - (0 if action.type == "shot" else 1, 0)))


def _resolve(action: Action, random: np.random.Generator) -> tuple[int, Array, str | None, float]:
    """Who acts next and where, the type that he is bound to, and how long play stops."""
    ball, rivals = action.end, np.arange(TEAM) + TEAM * (1 - action.team)
    nearest = int(rivals[1 + np.linalg.norm(action.places[rivals[1:]] - ball, axis=1).argmin()])
    if action.type == "shot":
        saved = random.random() < 0.4
        goal_kick = action.facing(np.array([PITCH[0] - 5, 34.0]))
        return int(rivals[0]), goal_kick, "keeper_save" if saved else "goalkick", 0 if saved else 15
    if action.type in ("dribble", "interception", "keeper_save"):
        return action.actor, ball, None, 0
    if action.receiver is not None:  # he sometimes takes a few steps that nobody records
        steps = random.normal(0, 3, 2) * (random.random() < 0.15)
        return action.receiver, (ball + steps).clip(1, PITCH - 1), None, 0
    if ball[1] in (0, PITCH[1]):
        return nearest, ball, "throw_in", 8
    if action.result == "offside":
        return nearest, ball, "freekick_short", 12
    return nearest, ball, "interception" if random.random() < 0.5 else None, 0


def _move(
    places: Array, actor: int, ball: Array, gap_s: float, random: np.random.Generator
) -> Array:
    aims = np.concatenate([_FORMATION, PITCH - _FORMATION])
    follows = np.where(np.arange(2 * TEAM) % TEAM, 1, 0.08)[:, None]
    aims = aims + follows * ((ball - PITCH / 2) * (0.55, 0.3) + (8 * (1 - 2 * (actor // TEAM)), 0))
    rivals = np.arange(1, TEAM) + TEAM * (1 - actor // TEAM)
    aims[rivals[np.linalg.norm(places[rivals] - ball, axis=1).argmin()]] = ball
    share = 1 - np.exp(-gap_s / 4)
    moved = (
        places + share * (aims - places) + follows * random.normal(0, 4 * share**0.5, places.shape)
    )
    moved = moved.clip(0.5, PITCH - 0.5)
    moved[actor] = ball
    return moved
