"""The players and teams that a model has its own embeddings for."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from pitchmamba.data import Match

STRANGER = 0


@dataclass(frozen=True)
class Vocabulary:
    """Ids are ``provider:id``, so that sources cannot collide. Index 0 is any stranger."""

    players: tuple[str, ...] = ()
    teams: tuple[str, ...] = ()
    #: Each player's usual role, for matches that do not give it.
    roles: dict[str, int] = field(default_factory=dict)

    @classmethod
    def fit(cls, matches: Iterable[Match], min_actions: int) -> "Vocabulary":
        """Everyone with enough actions in the training matches, in order of first action."""
        players: Counter[str] = Counter()
        teams: Counter[str] = Counter()
        roles: defaultdict[str, Counter[int]] = defaultdict(Counter)
        for match in matches:
            prefix = f"{match.info.id_space}:"
            players.update((prefix + match.actions["player_id"].drop_nulls()).to_list())
            teams.update((prefix + match.actions["team_id"]).to_list())
            for player, role in match.players["player_id", "role_id"].rows():
                if role:
                    roles[prefix + player][role] += 1
        known, sides = (
            tuple(k for k, n in c.items() if n >= min_actions) for c in (players, teams)
        )
        return cls(known, sides, {k: roles[k].most_common(1)[0][0] for k in known if k in roles})

    def __or__(self, other: "Vocabulary") -> "Vocabulary":
        """Everyone keeps his index, and the other's newcomers follow."""
        pairs = (self.players, other.players), (self.teams, other.teams)
        players, teams = (tuple(dict.fromkeys(known + new)) for known, new in pairs)
        return Vocabulary(players, teams, self.roles | other.roles)

    def player(self, id_space: str, player_id: str | None) -> int:
        return self._indexes[0].get(f"{id_space}:{player_id}", STRANGER)

    def team(self, id_space: str, team_id: str) -> int:
        return self._indexes[1].get(f"{id_space}:{team_id}", STRANGER)

    def role(self, id_space: str, player_id: str | None) -> int:
        return self.roles.get(f"{id_space}:{player_id}", 0)

    @cached_property
    def _indexes(self) -> list[dict[str, int]]:
        return [{key: i for i, key in enumerate(keys, 1)} for keys in (self.players, self.teams)]
