"""The live predictor: the batch's own feature code and network, one message at a time."""

import math
import os
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import torch

from pitchmamba.data import PitchMambaError
from pitchmamba.data.files import File, atomically
from pitchmamba.data.outputs import check_output
from pitchmamba.pipeline.inference.columns import candidate_columns, ending_columns, opening_columns
from pitchmamba.pipeline.live import fields
from pitchmamba.pipeline.live.course import Course
from pitchmamba.pipeline.live.fields import Message
from pitchmamba.pipeline.live.intake import Intake, Repeated
from pitchmamba.pipeline.live.log import Key, Log, Store
from pitchmamba.pipeline.run.run import RunLike, load_run

KINDS = ("match", "change", "frame", "begin", "end", "correct", "delete", "close")
Answer = dict[str, Any]


class Live:
    """Serves any number of matches. With ``state``, each message is in that file before it is
    answered, and the matches that the file holds carry on."""

    def __init__(self, run: RunLike, state: str | os.PathLike[str] | None = None):
        self.run = load_run(run)
        self._matches: dict[str, Course] = {}
        #: Matches that have had no message since they were restored.
        self._resumed: set[str] = set()
        self._store = None if state is None else Store(Path(state).expanduser())
        if self._store:
            self._take_over(self._store)

    @torch.inference_mode()
    def send(self, message: Message, answer: bool = True) -> Answer | None:
        """Take one message. ``begin`` and ``end`` are answered with their question's columns.

        A malformed or repeated message raises ``PitchMambaError`` and changes nothing. Catching
        up on many messages is far quicker without ``answer``.
        """
        if not isinstance(message, Mapping):
            raise PitchMambaError(f"A message must be an object, not a {type(message).__name__}.")
        kind, game_id = (
            fields.word(message, "message", KINDS),
            fields.identifier(message, "game_id"),
        )
        course = self._matches.get(game_id) or Course(self.run, Log())
        # The last message before a stop may have been kept without its answer getting out.
        resent = game_id in self._resumed
        self._resumed.discard(game_id)
        try:
            if "closed" in course.log.records and kind != "match":
                raise Repeated(f"game_id: match {game_id} is closed.")
            updates = Intake(course.log, self.run.featuriser.declared.own("event")).take(
                kind, message
            )
        except Repeated:
            if not resent:
                raise
            updates = {}
        header = updates.get("match") or course.log.records.get("match")
        if header and kind in ("match", "begin"):
            course.vouch(header["provider"], f"match {game_id}")
        updates |= {"closed": None} if kind == "match" else {}
        if self._store:
            self._store.write(game_id, updates)
        course.forget(updates)
        course.log.apply(updates)
        self._matches[game_id] = Course(self.run, course.log) if kind == "close" else course
        # An end that overtakes its beginning waits for it, and is not answered.
        if (
            not answer
            or kind not in ("begin", "end")
            or not (key := course.log.key(int(message["action_id"])))
        ):
            return None
        columns = self._begun(course, key) if kind == "begin" else self._ended(course, key)
        given = message["game_id"]
        return {
            "game_id": given if isinstance(given, str) else int(given),
            "action_id": key[2],
            **columns,
        }

    def ended(self, game_id: object) -> set[int]:
        """The ids of a match's actions that have ended."""
        log = self._matches[str(game_id)].log if str(game_id) in self._matches else Log()
        return {key[2] for key in log.keys if "outcome" in log.action(key[2])}

    def _begun(self, course: Course, key: Key) -> Answer:
        first, stepper = course.begin(key)
        answer = {
            name: values[0].item()
            for name, values in opening_columns(first, stepper.graphs).items()
        }
        count = stepper.graphs.notes["teammates"][0]
        options = {
            n: v[0, :count].tolist()
            for n, v in candidate_columns(first, stepper.graphs, None).items()
        }
        options["player_id"] = [course.player_id(row) for row in options["player_id"]]
        candidates = [
            dict(zip(options, values, strict=True))
            for values in zip(*options.values(), strict=True)
        ]
        kind = self.run.featuriser.actions.types[answer["pred_type"]]
        return answer | {"pred_type": kind, "candidates": candidates}

    def _ended(self, course: Course, key: Key) -> Answer:
        second, stepper = course.end(key)
        answer = {
            name: values[0].item()
            for name, values in ending_columns(second, stepper.graphs).items()
        }
        answer |= {name: None for name in ("xg", "xpass") if math.isnan(answer[name])}
        return answer | {"next_player_id": course.player_id(answer["next_player_id"])}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write every match's state to one file, which holds no pickles."""
        if self._store and Path(path).resolve() == self._store.path.resolve():
            return
        check_output(Path(path))
        with atomically(Path(path)) as scratch, closing(Store(scratch)) as store:
            for game_id, course in self._matches.items():
                store.write(game_id, course.log.records)

    def restore(self, path: str | os.PathLike[str]) -> "Live":
        """Take over the matches in a file of states."""
        File(Path(path)).check()
        with closing(Store(Path(path))) as store:
            for game_id, log in self._take_over(store).items():
                if self._store:
                    self._store.write(game_id, log.records)
        return self

    def close(self) -> None:
        """Let go of the state's file, so that another process can carry on from it."""
        if self._store:
            self._store.close()

    def _take_over(self, store: Store) -> dict[str, Log]:
        logs = store.read()
        self._matches |= {game_id: Course(self.run, log) for game_id, log in logs.items()}
        self._resumed |= logs.keys()
        return logs
