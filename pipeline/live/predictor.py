"""The live predictor: the batch's own feature code and network, one message at a time."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import safetensors
import safetensors.numpy
import torch

from pitchmamba.data import PitchMambaError, spadl
from pitchmamba.data.build import MAX_PLAYERS
from pitchmamba.data.files import File, atomically
from pitchmamba.data.outputs import check_output
from pitchmamba.models.mamba import MambaState
from pitchmamba.models.temporal import Memory
from pitchmamba.pipeline.graphs.batch import Context, endings, people_of, to_device
from pitchmamba.pipeline.graphs.layout import NOBODY, Array, Graphs, State, empty_graphs
from pitchmamba.pipeline.graphs.state import change, new_state
from pitchmamba.pipeline.inference.answers import SecondAnswer
from pitchmamba.pipeline.inference.columns import (
    array,
    candidate_columns,
    ending_columns,
    opening_columns,
)
from pitchmamba.pipeline.inference.moment import Moment, latest, think
from pitchmamba.pipeline.live import fields
from pitchmamba.pipeline.live.fields import Message
from pitchmamba.pipeline.live.game import Game
from pitchmamba.pipeline.run import Run, load_run

KINDS = ("match", "change", "frame", "begin", "end", "close")
Answer = dict[str, Any]


@dataclass
class _Served:
    game: Game
    #: The network's memory before the last action began, and how many actions its period has had.
    memory: Memory = ()
    steps: int = 0
    features: tuple[float, ...] = ()
    #: What the network made of that action. It follows from the above, so it is not saved.
    moment: Moment | None = None


class Live:
    """Serves any number of matches. Each keeps a state whose size does not grow."""

    def __init__(self, run: Run | str | os.PathLike[str]):
        self.run = load_run(run)
        self._matches: dict[str, _Served] = {}

    @torch.inference_mode()
    def send(self, message: Message) -> Answer | None:
        """Take one message. ``begin`` and ``end`` are answered with their question's columns.

        A malformed, late or repeated message raises ``PitchMambaError`` and changes nothing.
        """
        if not isinstance(message, Mapping):
            raise PitchMambaError(f"A message must be an object, not a {type(message).__name__}.")
        kind, game_id = (
            KINDS[fields.word(message, "message", KINDS)],
            fields.identifier(message, "game_id"),
        )
        if (kind == "match") == (game_id in self._matches):
            cause = "has already begun" if kind == "match" else "needs a match message first"
            raise PitchMambaError(f"game_id: match {game_id} {cause}.")
        if kind == "close":
            del self._matches[game_id]
            return None
        served = self._new(message) if kind == "match" else self._matches[game_id]
        served, answer = dataclasses.replace(served, game=served.game.draft()), None
        if kind == "change":
            served.game.change(self.run.featuriser, message)
        elif kind == "frame":
            served.game.see(message)
        elif kind != "match":
            columns = (
                self._begin(served, message) if kind == "begin" else self._end(served, message)
            )
            answer = {"game_id": message["game_id"], "action_id": message["action_id"], **columns}
        self._matches[game_id] = served
        return answer

    def _new(self, message: Message) -> _Served:
        teams = [fields.identifier(message, f"{side}_team_id") for side in ("home", "away")]
        if teams[0] == teams[1]:
            raise PitchMambaError(f"away_team_id: {teams[1]} is also the home team.")
        # Ids are keyed by provider. A feed that names none is taken for the one that trained the run.
        trained = {member.id_space for member in self.run.split.members}
        game = Game(
            fields.identifier(message, "provider", min(trained) if len(trained) == 1 else "live"),
            teams,
        )
        for player in fields.objects(message, "players", MAX_PLAYERS):
            fields.identifier(player, "player_id")
            row = game.row(self.run.featuriser, game.side(player), player, "player_id")
            if player.get("starter"):
                change(game.state, 0, NOBODY, row)
        return _Served(game)

    def _begin(self, served: _Served, message: Message) -> Answer:
        given, before = fields.part(message, "features"), served.game.last
        features = tuple(
            fields.number(given, name, -1e30, 1e30) for name in self.run.config.graph.features
        )
        memory = self._moment(served).memory if before else ()
        served.game.begin(self.run.featuriser, message)
        graphs, cut = latest(served.game.graphs), self.run.config.model.temporal.memory
        steps = 0 if graphs.events["first"][0] else served.steps
        served.memory = memory if (steps % cut if cut else steps) else ()
        served.steps, served.features, served.moment = steps + 1, features, None
        first = self._moment(served).first_answer(self.run)
        answer = {name: values[0].item() for name, values in opening_columns(first, graphs).items()}
        options = {
            n: v[0, : graphs.notes["teammates"][0]].tolist()
            for n, v in candidate_columns(first, graphs, None).items()
        }
        options["player_id"] = [_player_id(served.game, row) for row in options["player_id"]]
        candidates = [
            dict(zip(options, values, strict=True))
            for values in zip(*options.values(), strict=True)
        ]
        return answer | {"pred_type": spadl.TYPES[answer["pred_type"]], "candidates": candidates}

    def _end(self, served: _Served, message: Message) -> Answer:
        recipient = served.game.end(self.run.featuriser, message)
        graphs, moment = latest(served.game.graphs), self._moment(served)
        ended = to_device(
            endings(graphs, people_of(graphs), np.array([recipient])), self.run.device
        )
        following = self.run.network.following(moment.state, moment.seen, ended)
        second = SecondAnswer(self.run.network, following, self.run.calibration)
        answer = {name: values[0].item() for name, values in ending_columns(second, graphs).items()}
        return answer | {"next_player_id": _player_id(served.game, answer["next_player_id"])}

    def _moment(self, served: _Served) -> Moment:
        if served.moment is None:
            game = served.game
            assert game.graphs is not None and game.last is not None
            teams = [self.run.vocabulary.team(game.provider, team) for team in game.teams]
            order, rows = 1 - 2 * game.last["side"], len(game.graphs.notes)
            zeros = np.zeros(rows, np.int64)
            context = Context(
                np.array([served.features] * rows, np.float32),
                np.array([teams[::order]] * rows),
                zeros,
                zeros,
            )
            served.moment = think(self.run, game.graphs, context, served.memory, rows)
        return served.moment

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write every match's state to one file, which holds no pickles."""
        arrays: dict[str, Array] = {}
        matches = []
        for number, (game_id, served) in enumerate(self._matches.items()):
            game = served.game
            memory = [array(part) for layer in served.memory for part in layer]
            for kind, parts in (
                ("state", game.state),
                ("graphs", game.graphs or ()),
                ("memory", memory),
            ):
                arrays |= {
                    f"{number} {kind} {i}": np.ascontiguousarray(p).view(np.uint8)
                    for i, p in enumerate(parts)
                }
            plain = {
                name: getattr(game, name)
                for name in ("provider", "teams", "players", "last", "frame")
            }
            matches.append(
                {
                    "game_id": game_id,
                    "game": plain,
                    "steps": served.steps,
                    "features": served.features,
                }
            )
        description = orjson.dumps({"weights": self.run.digest, "matches": matches}).decode()
        check_output(Path(path))
        with atomically(Path(path)) as scratch:
            scratch.write_bytes(safetensors.numpy.save(arrays, {"live": description}))

    def restore(self, path: str | os.PathLike[str]) -> "Live":
        """Take over the matches in a file that ``save`` wrote with the same run."""
        File(Path(path)).check()
        try:
            with safetensors.safe_open(path, "numpy") as file:
                description = orjson.loads(file.metadata()["live"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise PitchMambaError(f"{path}: truncated, or not a saved live state.") from error
        if description["weights"] != self.run.digest:
            raise PitchMambaError(f"{path}: saved with another run than {self.run.name}.")

        def typed(prefix: str, models: Any) -> list[Array]:
            return [arrays[f"{prefix} {i}"].view(model.dtype) for i, model in enumerate(models)]

        for number, saved in enumerate(description["matches"]):
            game = Game(**saved["game"], state=State(*typed(f"{number} state", new_state())))
            if game.last:
                game.graphs = Graphs(*typed(f"{number} graphs", empty_graphs(0, 0, False)))
            count = sum(name.startswith(f"{number} memory") for name in arrays)
            parts = [
                torch.from_numpy(p).to(self.run.device)
                for p in typed(f"{number} memory", [np.float32(0)] * count)
            ]
            memory = tuple(MambaState(*parts[i : i + 2]) for i in range(0, count, 2))
            self._matches[saved["game_id"]] = _Served(
                game, memory, saved["steps"], tuple(saved["features"])
            )
        return self


def _player_id(game: Game, row: int) -> Any:
    return None if row == NOBODY else game.players[row][1]
