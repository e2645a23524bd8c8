"""All that is known of earlier formats. What they stored is brought up to date in memory alone.

Formats 1 and 2 tied features to weights by position, so their columns are listed here.
"""

import dataclasses
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from torch import Tensor

from pitchmamba.data import Match, spadl
from pitchmamba.data.action_sets import SPADL
from pitchmamba.pipeline.features.featuriser import Declared

FORMAT_VERSION = 3
_FIRST_NAMED = 3


def _columns(names: str) -> tuple[str, ...]:
    """``name*3`` stands for three columns."""
    pairs = (word.partition("*")[::2] for word in names.split())
    return tuple(
        c for n, size in pairs for c in ([f"{n}[{i}]" for i in range(int(size))] if size else [n])
    )


_EVENT = _columns("""
    x y width touchline goal_line corner goal_kick_spot penalty_spot in_box in_own_box goal_distance
    goal_near goal_angle own_goal_near clock first lead leading trailing player_advantage no_gap
    at_previous_end from_previous_end in_possession possession_actions possession_seconds
    possession_progress actor_unknown actor_actions actor_x actor_y actor_dx actor_dy actor_pass_dx
    actor_pass_dy actor_pass_m actor_completion team_completion team_pass_m team_share team_territory
    rival_completion rival_pass_m x_bins*15 y_bins*11 gap_bins*12 carry_bins*6 period*4 role*5
    actor_habit*8 previous_type*23 previous_result*6 previous_bodypart*6 earlier_habit*24
    earlier_exists*3 earlier_same_team*3 earlier_same_player*3 earlier_success*3 earlier_recency*3
    earlier_start_dx*3 earlier_start_dy*3 earlier_end_dx*3 earlier_end_dy*3 earlier_length*3
    earlier_cos*3 earlier_sin*3""")
_OUTCOME = _columns("""
    result_unknown end_unknown end_x end_y dx dy length stays touchline goal_line in_box has_recipient
    type*23 result*6 bodypart*6 x_bins*8 y_bins*7 length_bins*6""")
_NODE_1 = _columns("""
    x y dx dy distance near cos sin observed from_origin placed recent_dx recent_dy last_dx last_dy
    last_near just_acted acted_lately acted_before in_possession rate share_from_carrier
    passes_from_carrier passes_to_carrier received_dx received_dy receives_dx receives_dy minutes
    substitute vx vy moving_known run lane_openness lane_wide lane_angle lane_blockers screened
    pressure space marker_dx marker_dy crowd support offside unseen_near kind*5 role*4 back*2 along*3
    across*3""")
_ADDED_IN_2 = _columns("""
    beside_angle presser_along sideways width widening progress inward followed had_ball run_x run_y
    run_speed run_seconds own_run_x own_run_y runs_along*3 runs_across*3 momentum*3""")
_EDGE = _columns("distance cos sin same_team lane_openness marking dvx dvy passes_out passes_in")
#: The settings that formats 1 and 2 lacked, with the values that they stood for.
_LATER_SETTINGS: dict[str, Any] = {
    "model.targets": [],
    "model.chances": False,
    "graph.sparse": False,
    "graph.without": [],
    "model.frame.pair_layers": 0,
    "graph.habits": False,
    "trainer.no_roles": 0.0,
    "trainer.rewritten": 0.0,
    "trainer.invented_frames": 0.0,
    "trainer.frame_repeats": 1,
}


def declared(version: int, features: Sequence[str], positions: bool = True) -> Declared | None:
    """What a run of this format read, where it does not say."""
    if version >= _FIRST_NAMED:
        return None
    nodes = _NODE_1 + _ADDED_IN_2 * (version == 2)
    ours = {"event": _EVENT, "node": nodes, "edge": _EDGE, "outcome": _OUTCOME}
    return Declared(SPADL, ours, {"event": tuple(features)}, positions=positions)


def defaults(version: int) -> list[str]:
    """Overrides under which a command means what it meant in this format's release."""
    if version >= _FIRST_NAMED:
        return []
    rate = ["trainer.fine_tuning_rate=0.003"] * (version == 1)
    return ["init=null", *(f"{key}={value}" for key, value in _LATER_SETTINGS.items()), *rate]


def description(document: dict[str, Any]) -> dict[str, Any]:
    """``run.json``, as today's format has it."""
    features, positions = (
        document["config"]["graph"]["features"],
        document["record"].get("positions", True),
    )
    if (older := declared(document["format_version"], features, positions)) is None:
        return document
    for key, value in _LATER_SETTINGS.items():
        *groups, name = key.split(".")
        settings = document["config"]
        for group in groups:
            settings = settings[group]
        settings[name] = value
    for member in (member for part in document["split"].values() for member in part):
        member["id_space"] = member["key"].partition(":")[0]
    return document | {"weights_sha256": None, "declared": dataclasses.asdict(older)}


def weights(stored: dict[str, Tensor], version: int) -> dict[str, Tensor]:
    """The encoding of a graph's structure has moved into the encoder."""
    if version >= _FIRST_NAMED:
        return stored
    moved = ("structure.", "network.structure.", "average.structure.")
    return {
        name.replace("structure.", "encoder.structure.") if name.startswith(moved) else name: value
        for name, value in stored.items()
    }


def checkpoint(stored: dict[str, Any], groups: list[list[str]]) -> None:
    """In place. ``groups`` names the optimiser's weights, whose state was stored by their order then."""
    if (version := stored.get("format", 2)) >= _FIRST_NAMED:
        return
    history, best = stored["progress"]
    stored["progress"] = history, weights(best, version)
    stored["state_dict"] = weights(stored["state_dict"], version)
    order = [name.removeprefix("network.") for name in stored["state_dict"]]
    then = [name for group in groups for name in sorted(group, key=order.index)]
    now, optimiser = [name for group in groups for name in group], stored["optimizer_states"][0]
    optimiser["state"] = {now.index(then[i]): state for i, state in optimiser["state"].items()}


def reads_matches_as_today(version: int) -> bool:
    """If not, counts and digests of its matches cannot be taken again."""
    return version >= _FIRST_NAMED


def once_shipped(version: int) -> Path | None:
    """The settings, vocabulary and split of what "pretrained" meant then. A run that began from those
    weights has them in its checkpoint."""
    return None if version >= _FIRST_NAMED else Path(__file__).with_name("once-shipped.json.xz")


def shortens_fine_tuning(version: int) -> bool:
    return version >= _FIRST_NAMED


def as_trained(version: int) -> Callable[[Match], Match] | None:
    return None if reads_matches_as_today(version) else _with_saves_as_logged


def _with_saves_as_logged(match: Match) -> Match:
    """Those weights learned Wyscout's saves at the place of the shot."""
    moved = spadl.is_type("keeper_save") & pl.col("logged_x").is_not_null()
    columns = (f"{point}_{axis}" for point in ("start", "end", "known_end") for axis in "xy")
    back = (pl.when(moved).then(f"logged_{c[-1]}").otherwise(c).alias(c) for c in columns)
    return dataclasses.replace(match, actions=match.actions.with_columns(back))


def trees(stored: dict[str, Any]) -> dict[str, Any]:
    """``trees.json``, with the names of each task's inputs, and its one booster as a chain."""
    if "inputs" in stored:
        return stored

    def of(block: str, names: Sequence[str]) -> list[str]:
        return [f"{block} {n}" for n in names if "_bins" not in n and "earlier_habit" not in n]

    history = _columns("""
        last_type groups*3 gaps*2 start_x*3 start_wide*3 start_far*3 start_outward*3 end_x*3 end_wide*3
        end_far*3 end_outward*3""")
    opening = [*of("event", _EVENT), "history gap", *of("actor", _columns("profile*28"))]
    opening += of("carrier", _NODE_1[30:47]) + of("history", history)
    receiver = of("node", _NODE_1) + of("pair", _columns("rank place*2 offset*2 far passes"))
    receiver += of("event", _columns("x y actor_x actor_y possession_actions"))
    receiver += ["history role", "history gap", "carrier pressure"]
    earlier = "earlier_start_dx*2 earlier_start_dy*2 earlier_length*2 earlier_same_player*2"
    receiver += of("event", _columns(earlier))
    later = of("node", _ADDED_IN_2) * (
        f"max_feature_idx={len(receiver) - 1}\n" not in stored["boosters"]["receiver"]
    )
    inputs = dict.fromkeys(("type", "pass_end_x", "pass_end_y"), opening)
    inputs |= {"next_type": opening + of("outcome", _OUTCOME), "receiver": receiver + later}
    types = list(range(len(SPADL.types)))
    boosters = {
        task: [(types * task.endswith("type"), text)] for task, text in stored["boosters"].items()
    }
    return stored | {"inputs": inputs, "boosters": boosters}
