"""What a live match has been told, as plain records, and the file that keeps them safe."""

import sqlite3
from bisect import bisect_left, insort
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from pitchmamba.data import PitchMambaError

#: An action's place in its match: its period, its clock and its id.
Key = tuple[int, float, int]
#: New values by name. None deletes a record.
Updates = dict[str, Any]
_APPLICATION_ID = 0x504D4C56  # marks a state file as ours


class Log:
    """One match's records, by name.

    ``match`` holds the provider, the teams and the players, and ``changes`` the substitutions.
    ``action <id>`` holds whichever have come of ``opening``, ``frame``, ``outcome`` and ``settled``.
    ``frame <n>`` is a frame that no action has taken yet, and ``tracking`` holds what raw ones have shown.
    """

    def __init__(self, records: Mapping[str, Any] | None = None):
        self.records: dict[str, Any] = {}
        #: The actions that have begun, in order.
        self.keys: list[Key] = []
        self.frames: dict[str, Any] = {}
        self.apply(dict(records or {}))

    def action(self, action_id: int) -> dict[str, Any]:
        return self.records.get(f"action {action_id}", {})

    def key(self, action_id: int) -> Key | None:
        return key_of(self.action(action_id), action_id)

    def position(self, key: Key) -> int:
        return bisect_left(self.keys, key)

    def ended_before(self, key: Key) -> Iterator[Key]:
        """Latest first. An action whose end never came is no part of history."""
        earlier = (self.keys[i] for i in range(self.position(key) - 1, -1, -1))
        return (each for each in earlier if "outcome" in self.action(each[2]))

    def apply(self, updates: Updates) -> None:
        for name, value in updates.items():
            kind, _, number = name.partition(" ")
            if kind == "action":
                old, new = self.key(int(number)), key_of(value or {}, int(number))
                if old and old != new:
                    del self.keys[self.position(old)]
                if new and old != new:
                    insort(self.keys, new)
            for records in (self.records, self.frames) if kind == "frame" else (self.records,):
                if value is None:
                    records.pop(name, None)
                else:
                    records[name] = value


def key_of(action: Mapping[str, Any], action_id: int) -> Key | None:
    opening = action.get("opening")
    return (opening["period_id"], opening["time_seconds"], action_id) if opening else None


class Store:
    """An SQLite file of every match's records. A write is whole, and outlives a killed process."""

    def __init__(self, path: Path):
        self.path = path
        with self._failing_plainly():
            self.file = sqlite3.connect(path, timeout=1, check_same_thread=False)
            marks = (
                self.file.execute(f"PRAGMA {n}").fetchone()[0]
                for n in ("application_id", "page_count")
            )
            if next(marks) != _APPLICATION_ID and next(marks):
                raise sqlite3.DatabaseError("file is another program's")
            self.file.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                f"PRAGMA application_id = {_APPLICATION_ID};"
                "CREATE TABLE IF NOT EXISTS records (game, name, value, PRIMARY KEY (game, name))"
            )

    def read(self) -> dict[str, Log]:
        games: dict[str, Updates] = {}
        with self._failing_plainly():
            for game, name, value in self.file.execute("SELECT * FROM records ORDER BY rowid"):
                games.setdefault(game, {})[name] = orjson.loads(value)
        return {game: Log(records) for game, records in games.items()}

    def write(self, game: str, updates: Updates) -> None:
        with self._failing_plainly(), self.file:
            for name, value in updates.items():
                if value is None:
                    self.file.execute(
                        "DELETE FROM records WHERE game = ? AND name = ?", (game, name)
                    )
                else:
                    row = game, name, orjson.dumps(value)
                    self.file.execute("REPLACE INTO records VALUES (?, ?, ?)", row)

    def close(self) -> None:
        self.file.close()

    @contextmanager
    def _failing_plainly(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, orjson.JSONDecodeError) as error:
            raise PitchMambaError(f"{self.path}: cannot hold the live state ({error}).") from error
