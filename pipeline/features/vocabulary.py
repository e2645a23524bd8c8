"""The players and teams that a model has its own embeddings for."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from pitchmamba.data import Match
from pitchmamba.data.errors import unknown

STRANGER = 0


def is_called(given: object, key: object, name: str | None) -> bool:
    return str(given) == str(key) or str(given).casefold() == (name or "").casefold() != ""


@dataclass(frozen=True)
class Vocabulary:
    """Ids are ``provider:id``, so that sources cannot collide. Index 0 is any stranger."""

    players: tuple[str, ...] = ()
    teams: tuple[str, ...] = ()
    #: Each player's usual role, for matches that do not give it.
    roles: dict[str, int] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(cls, matches: Iterable[Match], min_actions: int) -> "Vocabulary":
        """Everyone with enough actions in the training matches, in order of first action."""
        players: Counter[str] = Counter()
        teams: Counter[str] = Counter()
        roles: defaultdict[str, Counter[int]] = defaultdict(Counter)
        names: dict[str, str] = {}
        for match in matches:
            prefix = f"{match.info.id_space}:"
            players.update((prefix + match.actions["player_id"].drop_nulls()).to_list())
            teams.update((prefix + match.actions["team_id"]).to_list())
            for player, role, name in match.players["player_id", "role_id", "name"].rows():
                names[prefix + player] = name
                if role:
                    roles[prefix + player][role] += 1
        known, sides = (
            tuple(k for k, n in c.items() if n >= min_actions) for c in (players, teams)
        )
        usual = {k: roles[k].most_common(1)[0][0] for k in known if k in roles}
        return cls(known, sides, usual, {k: names[k] for k in known if names.get(k)})

    def __or__(self, other: "Vocabulary") -> "Vocabulary":
        """Everyone keeps his index, and the other's newcomers follow."""
        pairs = (self.players, other.players), (self.teams, other.teams)
        players, teams = (tuple(dict.fromkeys(known + new)) for known, new in pairs)
        return Vocabulary(players, teams, self.roles | other.roles, self.names | other.names)

    def player(self, id_space: str, player_id: str | None) -> int:
        return self._indexes[0].get(f"{id_space}:{player_id}", STRANGER)

    def find(self, given: object, match: Match) -> int:
        """A player's index, by his id, ``provider:id`` or name. None is a stranger."""
        if given is None:
            return STRANGER
        space = match.info.id_space
        names = self.names | {
            f"{space}:{key}": name
            for key, name in match.players["player_id", "name"].rows()
            if name
        }
        # Another provider has other players under the same numbers, so there only names count.
        found = [
            key
            for key in self.players
            if key == given or is_called(given, key.removeprefix(f"{space}:"), names.get(key))
        ]
        found = [key for key in found if key.startswith(f"{space}:")] or found
        if len(found) != 1:
            known = {key: names.get(key, "") for key in found or self.players}
            raise unknown("single player in the run's training matches called", given, known)
        return self._indexes[0][found[0]]

    def team(self, id_space: str, team_id: str) -> int:
        return self._indexes[1].get(f"{id_space}:{team_id}", STRANGER)

    def role(self, id_space: str, player_id: str | None) -> int:
        return self.roles.get(f"{id_space}:{player_id}", 0)

    @cached_property
    def _indexes(self) -> list[dict[str, int]]:
        return [{key: i for i, key in enumerate(keys, 1)} for keys in (self.players, self.teams)]
