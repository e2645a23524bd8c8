"""The players and teams that a model has its own embeddings for."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pitchmamba.data import Match

STRANGER = 0


@dataclass(frozen=True)
class Vocabulary:
    """Ids are ``provider:id``, so that sources cannot collide. Index 0 is any stranger."""

    players: tuple[str, ...] = ()
    teams: tuple[str, ...] = ()

    @classmethod
    def fit(cls, matches: Iterable[Match], min_actions: int) -> "Vocabulary":
        """Everyone with enough actions in the training matches, in order of first action."""
        players: Counter[str] = Counter()
        teams: Counter[str] = Counter()
        for match in matches:
            prefix = f"{match.info.id_space}:"
            players.update((prefix + match.actions["player_id"].drop_nulls()).to_list())
            teams.update((prefix + match.actions["team_id"]).to_list())
        return cls(*(tuple(k for k, n in c.items() if n >= min_actions) for c in (players, teams)))

    def player(self, provider: str, player_id: str | None) -> int:
        return self._indexes[0].get(f"{provider}:{player_id}", STRANGER)

    def team(self, provider: str, team_id: str) -> int:
        return self._indexes[1].get(f"{provider}:{team_id}", STRANGER)

    @cached_property
    def _indexes(self) -> list[dict[str, int]]:
        return [{key: i for i, key in enumerate(keys, 1)} for keys in (self.players, self.teams)]
