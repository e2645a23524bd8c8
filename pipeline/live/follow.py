"""A provider's own file as a live feed, while it grows or is rewritten."""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pitchmamba.data import Match, PitchMambaError
from pitchmamba.data.sources import find
from pitchmamba.pipeline.live.predictor import Answer, Live
from pitchmamba.pipeline.live.replay import replay

POLL_S = 0.1
_Message = dict[str, Any]


class Follower:
    """Tells a live predictor how each version of a match differs from the last."""

    def __init__(self, live: Live):
        self.live = live
        self._sent: dict[str, list[_Message]] = {}

    def answers(self, match: Match) -> Iterator[Answer]:
        """For each action from the first that is new or has changed."""
        game, own = match.info.game_id, self.live.run.featuriser.declared.own("event")
        old, new = self._sent.get(game, []), list(replay(match, own))[:-1]
        if old and _starters(old[0]) == _starters(new[0]):
            new[0] = old[0]
        same = next(
            (i for i, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]),
            min(len(old), len(new)),
        )
        # An action is sent whole: its frame, its beginning and its end.
        while same and new[same - 1]["message"] in ("frame", "begin"):
            same -= 1
        answered = (
            {m["action_id"] for m in old[:same] if m["message"] == "end"}
            if old
            else self.live.ended(game)
        )
        if not old or any(message["message"] in ("match", "change") for message in old[same:]):
            old, same = [], 0
            with suppress(PitchMambaError):  # it was closed already
                self.live.send({"message": "close", "game_id": game})
        for message in (m for m in old[same:] if m["message"] == "begin"):
            self.live.send(
                {"message": "delete", "game_id": game, "action_id": message["action_id"]}
            )
        for message in new[same:]:
            if answer := self.live.send(message, answer=message.get("action_id") not in answered):
                yield answer
        self._sent[game] = new


def _starters(header: _Message) -> Any:
    return header | {"players": [player for player in header["players"] if player["starter"]]}


def follow(live: Live, path: Path) -> Iterator[Answer]:
    """Never ends. A version that cannot be read, as while it is being written, is passed over."""
    follower, read, cause = Follower(live), None, ""
    while True:
        matches: list[Match | None] = []
        try:
            if (version := (path.stat().st_mtime_ns, path.stat().st_size)) != read:
                read = version
                matches = [
                    feed.convert() for source in find(path).sources for feed in source.feeds()
                ]
        except (PitchMambaError, FileNotFoundError) as error:
            if cause != (cause := str(error)):
                logging.getLogger(__name__).warning("Waiting: %s", cause)
        for match in filter(None, matches):
            yield from follower.answers(match)
        time.sleep(POLL_S)
