"""The model's way through a live match's log. It goes back as far as a change to the log reaches."""

import math
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pitchmamba.data import Match, MatchInfo, spadl
from pitchmamba.data.build import build_match
from pitchmamba.data.match import NO_PROVIDER, PLAYERS, UNKNOWN_TEAM, from_rows
from pitchmamba.data.sense.line_ups import LineUps
from pitchmamba.pipeline.features import messages
from pitchmamba.pipeline.features.custom import event_features
from pitchmamba.pipeline.features.records import (
    CHANGE,
    NOBODY,
    OPENING,
    OUTCOME,
    SETTLED,
    Array,
    Messages,
    points,
)
from pitchmamba.pipeline.inference import trust
from pitchmamba.pipeline.inference.answers import FirstAnswer, SecondAnswer
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.stepper import Stepper
from pitchmamba.pipeline.live import frames
from pitchmamba.pipeline.live.log import Key, Log, Updates, key_of
from pitchmamba.pipeline.run.run import Run

#: A mark is kept for each of this many latest actions, and before those for one in this many.
_RECENT = 32
_JUDGED_EVERY = 25
_KICK_OFF: Key = (0, 0.0, -1)


class _Mark(NamedTuple):
    """How things stood once an action had ended, or as it began."""

    key: Key
    #: How many actions history holds.
    count: int  # type: ignore[assignment]
    stepper: Stepper
    line_ups: LineUps

    def forked(self, key: Key, more: int) -> "_Mark":
        return _Mark(key, self.count + more, self.stepper.fork(), self.line_ups.copy())


class Course:
    def __init__(self, run: Run, log: Log):
        self.run, self.log = run, log
        self._marks: list[_Mark] = []
        self._under_way: tuple[_Mark, Messages] | None = None
        self._header: dict[str, Any] = {}
        self._rows: dict[tuple[Any, Any], int] = {}
        #: By action: the chances of types that were given, and how many of those have been judged.
        self._given: dict[int, Array] = {}
        self._judged = 0

    def vouch(self, provider: str | None, name: str) -> None:
        """Refuse a feed on which the run's answers so far show that it cannot be trusted."""
        due = len(self._given) >= self._judged + _JUDGED_EVERY
        if (
            trust.is_new(
                self.run, provider or NO_PROVIDER, self.run.record.get("simulated", False), name
            )
            and due
        ):
            outcomes = {n: self.log.action(n).get("outcome") for n in self._given}
            types = {n: spadl.TYPES.index(o["type_name"]) for n, o in outcomes.items() if o}
            if types:
                chances = np.array([self._given[n] for n in types])
                trust.judge(self.run, chances, np.array([*types.values()]), name, doubt=2.5)
            self._judged = len(self._given)

    def begin(self, key: Key) -> tuple[FirstAnswer, Stepper]:
        before = self._before(key)
        mark = before.forked(key, 0)
        cue = self._cue(before.key, mark)
        answer = mark.stepper.begin(cue)
        self._under_way, self._given[key[2]] = (mark, cue), array(answer.type)[0]
        return answer, mark.stepper

    def end(self, key: Key) -> tuple[SecondAnswer, Stepper]:
        if not self._under_way or self._under_way[0].key != key:
            self.begin(key)
        assert self._under_way is not None
        self._enrol()
        (begun, cue), self._under_way = self._under_way, None
        mark = begun._replace(count=begun.count + 1)
        answer = mark.stepper.end(self._with_outcome(cue, mark))
        self._keep(mark)
        return answer, mark.stepper

    def player_id(self, row: int) -> Any:
        return None if row == NOBODY else self._header["players"][row][1]

    def forget(self, updates: Updates) -> None:
        """Drop whatever these updates, which the log is about to take, make untrue."""
        for name, new in updates.items():
            old = self.log.records.get(name)
            if name == "match" and old and new and old.get("listed") != new.get("listed"):
                self._marks, self._under_way = [], None
            elif name == "changes" and new:
                since = min(change[0] for change in new if change not in (old or ()))
                self._drop(next((key for key in self.log.keys if key[2] >= since), None))
            elif name.startswith("action"):
                old, new, action_id = old or {}, new or {}, int(name.split()[1])
                changed = {
                    part for part in old.keys() | new.keys() if old.get(part) != new.get(part)
                }
                for key in filter(None, (key_of(old, action_id), key_of(new, action_id))):
                    after = (key[0], key[1], key[2] + 1)
                    self._drop(
                        after if changed <= {"settled"} else key,
                        after if changed <= {"settled", "outcome", "shot_frame"} else key,
                    )

    def _drop(self, ended: Key | None, begun: Key | None = None) -> None:
        """The marks of actions from the first key on, and the action under way from the second."""
        while ended and self._marks and self._marks[-1].key >= ended:
            self._marks.pop()
        if ended and self._under_way and self._under_way[0].key >= (begun or ended):
            self._under_way = None

    def _keep(self, mark: _Mark) -> None:
        self._drop(mark.key)
        self._marks.append(mark)
        if len(self._marks) > _RECENT + 2:
            earlier, old = self._marks[-_RECENT - 2 : -_RECENT]
            if old.count - earlier.count < _RECENT:
                del self._marks[-_RECENT - 1]

    def _before(self, key: Key) -> _Mark:
        """How things stood when every earlier action had ended."""
        self._enrol()
        mark = next(mark for mark in reversed(self._marks) if mark.key < key)
        missing: list[Key] = []
        for earlier in self.log.ended_before(key):
            if earlier <= mark.key:
                break
            missing.append(earlier)
        if not missing:
            return mark
        previous, mark, cues = mark.key, mark.forked(missing[0], len(missing)), []
        for each in reversed(missing):
            step = mark._replace(key=each)
            cues.append(self._with_outcome(self._cue(previous, step), step))
            previous = each
        mark.stepper.advance(messages.together(cues))
        self._keep(mark)
        return mark

    def _enrol(self) -> None:
        """Start from the team sheets, and let every mark know the players who are new to them."""
        header = self.log.records["match"]
        if self._marks and header is self._header:
            return
        teams, players = (
            header["teams"],
            [(t, str(who), *rest) for t, who, *rest in header["players"]],
        )
        self._header, self._rows = header, {player[:2]: row for row, player in enumerate(players)}
        space = self._id_space
        state = self.run.featuriser.kickoff(
            self._header["provider"] or "",
            space,
            [(teams.index(team), *rest) for team, *rest in players],
        )
        identities = np.array(
            [self.run.vocabulary.team(space, team) for team in [*teams, "", ""][:2]]
        )
        if not self._marks:
            stepper = Stepper(self.run, state, identities, self._tables)
            self._marks = [_Mark(_KICK_OFF, 0, stepper, LineUps.at_kick_off(players))]
        for mark in self._marks + [each[0] for each in [self._under_way] if each]:
            known, mark.stepper.teams = mark.stepper.state.match["squad_size"][0], identities
            mark.stepper.state.players[0, known:] = state.players[0, known:]
            mark.stepper.state.match["squad_size"] = len(players)
            mark.line_ups.learn_roles(players[known:])

    @property
    def _id_space(self) -> str:
        """A feed that names no provider is taken for the one that trained the run."""
        trained = {member.id_space for member in self.run.split.members}
        return self._header["provider"] or (min(trained) if len(trained) == 1 else "live")

    def _cue(self, previous: Key, mark: _Mark) -> Messages:
        """The messages that begin the mark's action, and with them its line-ups move on."""
        action, rows = self.log.action(mark.key[2]), self._rows
        period, seconds, team, player, x, y = action["opening"].values()
        actor = rows.get((team, player), NOBODY)
        opening = np.array(
            [(seconds, x, y, period, self._header["teams"].index(team), actor)], OPENING
        )
        stated = [
            c[1:] for c in self.log.records.get("changes", ()) if previous[2] < c[0] <= mark.key[2]
        ]
        changes = [
            (0, rows.get((side, leaves), NOBODY), rows.get((side, enters), NOBODY))
            for side, leaves, enters in mark.line_ups.begin(stated, [(team, player)])
        ]
        seen, view = messages.NO_SIGHTINGS, messages.NO_VIEW
        if "frame" in action and self.run.featuriser.reads_positions:
            seen, view = frames.sightings(action, rows)
        row = self.log.position(mark.key)
        return Messages(
            opening,
            self._settled(self.log.action(previous[2]), team, points(opening)),
            np.zeros(1, OUTCOME),
            np.array(changes, CHANGE),
            *messages.ragged([seen]),
            *messages.ragged([view]),
            *messages.ragged([messages.NO_SIGHTINGS]),
            np.array([row]),
            self._own_features(action["features"], row),
        )

    def _with_outcome(self, cue: Messages, mark: _Mark) -> Messages:
        action = self.log.action(mark.key[2])
        outcome, team = action["outcome"], action["opening"]["team_id"]
        kind, result, end = _numbers(outcome)
        mark.line_ups.end(team, action["opening"]["player_id"], kind[0])
        bodypart = spadl.BODYPARTS.index(outcome["bodypart_name"])
        recipient = self._rows.get((team, outcome["recipient_id"]), NOBODY)
        outcomes = messages.outcomes_of(
            self.run.featuriser.actions, kind, bodypart, result, end, recipient
        )
        if not ("shot_frame" in action and self.run.featuriser.reads_positions):
            return cue._replace(outcomes=outcomes)
        seen, offsets = messages.ragged(
            [frames.as_records(action["shot_frame"], action["opening"], self._rows)]
        )
        return cue._replace(outcomes=outcomes, shot_sightings=seen, shot_offsets=offsets)

    def _settled(self, last: dict[str, Any], team: str, start: Array) -> Array:
        """The last action's final result and end: as corrected, as sent, or as this action shows them."""
        if not last:
            return np.zeros(1, SETTLED)
        corrected, same_team = (
            last.get("settled", {}),
            np.array([last["opening"]["team_id"] == team]),
        )
        kind, result, sent = _numbers(last["outcome"] | corrected)
        result, shown = self.run.featuriser.actions.as_the_next_shows(
            kind, result, sent, same_team, start
        )
        return messages.settled_of(result, sent if "end_x" in corrected else shown)

    def _own_features(self, given: list[float | None], row: int) -> Array:
        """Those that the message did not give are computed from the match so far."""
        values = np.array([given], np.float32).reshape(1, -1)
        if None not in given:
            return values
        computed = event_features(self._tables(), self.run.featuriser.declared.own("event"))
        return np.where(np.isnan(values), computed[row], values)

    def _tables(self) -> Match:
        """The log as a match. An action that has not ended has no type."""
        rows = []
        for key in self.log.keys:
            action = self.log.action(key[2])
            outcome = action.get("outcome", {"type_name": "non_action"}) | action.get("settled", {})
            rows.append(
                action["opening"]
                | {name: outcome.get(name) for name in ("end_x", "end_y", "recipient_id")}
                | {
                    "given_id": key[2],
                    "type_id": spadl.TYPES.index(outcome["type_name"]),
                    "result_id": spadl.RESULTS.index(outcome.get("result_name") or "fail"),
                    "bodypart_id": spadl.BODYPARTS.index(outcome.get("bodypart_name") or "foot"),
                }
            )
        home, away = [*self._header["teams"], UNKNOWN_TEAM][:2]
        info = MatchInfo(self._id_space, "live", home, away, "the live feed")
        sheet = ((team, str(who), None, *rest) for team, who, *rest in self._header["players"])
        match = build_match(
            info, pl.DataFrame(rows, infer_schema_length=None), from_rows(sheet, PLAYERS)
        )
        assert match is not None
        return match


def _numbers(outcome: dict[str, Any]) -> tuple[Array, Array, Array]:
    """The type, result and end, each as one row."""
    result = outcome["result_name"]
    end = [math.nan if outcome[key] is None else outcome[key] for key in ("end_x", "end_y")]
    return (
        np.array([spadl.TYPES.index(outcome["type_name"])]),
        np.array([NOBODY if result is None else spadl.RESULTS.index(result)]),
        np.array([end]),
    )
