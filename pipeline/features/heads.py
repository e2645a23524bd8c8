"""Every head, declared once. Its loss, calibration, mirroring and audit follow from that.

A head of the chain also needs its label, in ``labels.py``, and its prediction, in the network's
``told``. A user's target needs neither.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from pitchmamba.data import Match, PitchMambaError
from pitchmamba.models.inputs import BEGIN, END
from pitchmamba.pipeline.features.custom import Function, evaluated
from pitchmamba.pipeline.features.records import Array
from pitchmamba.pipeline.features.registry import Registry

#: What a head predicts. Labels are a class, 0 to 1, a number of about one, or metres.
CLASS, YES_NO, NUMBER, PLACE = "class", "yes_no", "number", "place"


@dataclass(frozen=True)
class Head:
    name: str
    moment: str
    kind: str
    #: The earlier links whose true choice it is told. It is not scored where a class is unknown.
    given: tuple[str, ...] = ()
    #: The label that it predicts, if that has another name.
    of: str | None = None
    #: How many rows' worth of doubt hold calibration back from shifting its classes. 0: no shift.
    shift_prior: float = 0.0
    #: The same for its temperature.
    temperature_prior: float = 20.0
    #: The names of a user's classes.
    classes: tuple[str, ...] = ()
    #: The parts of the action's own outcome that it must not read, though the action has ended.
    blind_to: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.of or self.name


# Goals are few, and each counts in ten rows.
_RARE: dict[str, Any] = {"of": "value", "shift_prior": 400.0, "temperature_prior": 2000.0}
_NEXT = "next_side", "next_actor", "next_type"
CHAIN = (
    Head("type", BEGIN, CLASS, shift_prior=100.0),
    Head("fate", BEGIN, CLASS, ("type",)),
    Head("pick", BEGIN, CLASS, ("type",)),
    Head("end", BEGIN, PLACE, ("type", "receiver")),
    Head("result", BEGIN, CLASS, ("type", "receiver", "end")),
    Head("result_marginal", BEGIN, CLASS, ("type", "receiver"), of="result"),
    Head("value", BEGIN, YES_NO, **_RARE),
    Head("value_chosen", BEGIN, YES_NO, ("type", "receiver"), **_RARE),
    Head("next_side", END, CLASS),
    Head("next_actor", END, CLASS, _NEXT[:1]),
    Head("next_type", END, CLASS, _NEXT[:2], shift_prior=100.0),
    Head("next_start", END, PLACE, _NEXT),
    Head("next_gap", END, CLASS, (*_NEXT, "next_start")),
    Head("next_gap_marginal", END, CLASS, _NEXT, of="next_gap"),
    Head("value_after", END, YES_NO, ("goes_on",), **_RARE),
)
CHANCES = (
    Head("aim", BEGIN, CLASS),
    Head("reach", BEGIN, NUMBER, ("option",)),
    Head("complete", BEGIN, YES_NO, ("option",), shift_prior=100.0),
    Head("value_option", BEGIN, YES_NO, ("option", "came_off"), **_RARE),
    Head("xg_option", BEGIN, YES_NO, shift_prior=200.0, temperature_prior=300.0),
    Head("value_missed", BEGIN, YES_NO, ("missed",), **_RARE),
    Head("xpass", END, YES_NO, shift_prior=100.0, blind_to=("result",)),
    Head("xg", END, YES_NO, shift_prior=200.0, temperature_prior=300.0, blind_to=("result", "end")),
)
TARGETS = Registry[Function]("target", "model.targets", "targets")


@overload
def target(function: Function, /) -> Function: ...
@overload
def target(
    *, moment: str = ..., classes: Sequence[str] = ..., number: bool = ...
) -> Callable[[Function], Function]: ...
def target(
    function: Function | None = None,
    /,
    *,
    moment: str = BEGIN,
    classes: Sequence[str] = (),
    number: bool = False,
) -> Any:
    """Declare something more to predict, as each action begins or once it has ended.

    The function takes the match, may read its future, and gives one label for each action: true or
    false, an index of ``classes``, or with ``number`` a number of about one. Null is not scored.
    """

    def declare(function: Function) -> Function:
        name, kind = function.__name__, CLASS if classes else NUMBER if number else YES_NO
        if moment not in (BEGIN, END):
            raise PitchMambaError(f"{name}: its moment is {moment}, expected {BEGIN} or {END}.")
        prior = 0.0 if number else 100.0
        head = Head(f"target_{name}", moment, kind, shift_prior=prior, classes=tuple(classes))
        vars(function)["head"] = head
        TARGETS.items[name] = function
        return function

    return declare(function) if function else declare


def head_of(name: str) -> Head:
    return vars(TARGETS[name])["head"]


def target_labels(match: Match, names: Sequence[str]) -> Array:
    """(actions, targets), with NaN where a label is unknown."""
    labels = evaluated({n: TARGETS[n](match) for n in names}, match.actions, "actions", match)
    for name, values in zip(names, labels.T, strict=True):
        head, values = head_of(name), values[~np.isnan(values)]
        most = {YES_NO: 1, CLASS: len(head.classes) - 1}.get(head.kind)
        if most is not None and len(bad := values[~np.isin(values, range(most + 1))]):
            raise PitchMambaError(
                f"{name}: gave {bad[0]:g} in match {match.info.game_id}, expected 0 to {most}. "
                "Declare any other target with classes=[…] or number=True."
            )
    return labels
