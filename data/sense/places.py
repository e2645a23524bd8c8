"""Where saves, own goals and restarts happen."""

from collections import Counter

import numpy as np
import polars as pl

from pitchmamba.data import spadl

_PITCH = np.array([spadl.LENGTH_M, spadl.WIDTH_M])
OWN_GOAL = np.array([0, spadl.WIDTH_M / 2])
GOAL_KICK_SPOT, PENALTY_SPOT = (5.0, spadl.WIDTH_M / 2), (spadl.LENGTH_M - 11, spadl.WIDTH_M / 2)
#: No save happens further than this from goal. A keeper stands a tenth of the way to the shot.
_SAVE_WITHIN_M, _OFF_HIS_LINE, _MOST_OFF_M = 30.0, 0.1, 3.0


def in_their_places(actions: pl.DataFrame, repairs: Counter[str]) -> pl.DataFrame:
    """Move saves and own goals to the team's own end, and count restarts that are out of place.

    Wyscout gives a save no place but the shot's, and socceraction's tables keep that one.
    """
    kind, result = actions["type_id"].to_numpy(), actions["result_id"].to_numpy()
    logged = np.column_stack([actions[column].to_numpy() for column in spadl.PLACES])
    places, (x, y) = logged.copy(), logged.T[:2]

    saves = (kind == spadl.KEEPER_SAVE) & (np.hypot(x, y - OWN_GOAL[1]) > _SAVE_WITHIN_M)
    to_shot = _PITCH - logged[saves, :2] - OWN_GOAL
    distance = np.linalg.norm(to_shot, axis=1, keepdims=True) + 1e-9
    places[saves] = np.tile(
        OWN_GOAL + to_shot * np.minimum(_OFF_HIS_LINE, _MOST_OFF_M / distance), 2
    )
    own_goals = (result == spadl.OWNGOAL) & (x > spadl.LENGTH_M / 2)
    places[own_goals] = np.tile(_PITCH, 2) - places[own_goals]
    repairs["save moved to the keeper's own goal"] += int(saves.sum())
    repairs["own goal turned to the team's own end"] += int(own_goals.sum())

    to_touchline = np.minimum(y, spadl.WIDTH_M - y)
    for name, types, astray in (
        ("throw-in", ["throw_in"], to_touchline > 8),
        ("corner", ["corner_crossed", "corner_short"], np.hypot(_PITCH[0] - x, to_touchline) > 10),
        ("goal kick", ["goalkick"], np.hypot(x, y - OWN_GOAL[1]) > 25),
        ("penalty", ["shot_penalty"], np.hypot(x - PENALTY_SPOT[0], y - PENALTY_SPOT[1]) > 6),
    ):
        count = np.isin(kind[astray], spadl.type_ids(*types)).sum()
        repairs[f"{name} from an impossible place left as logged"] += int(count)

    moved = np.where((saves | own_goals)[:, None], logged[:, :2], np.nan)
    columns = zip((*spadl.PLACES, "logged_x", "logged_y"), (*places.T, *moved.T), strict=True)
    return actions.with_columns(pl.Series(n, values, nan_to_null=True) for n, values in columns)
