"""Football's words for SPADL's names."""

from pitchmamba.data import spadl

TYPES = {name: name.replace("_", " ") for name in spadl.TYPES} | {
    "throw_in": "throw-in",
    "freekick_crossed": "crossed free kick",
    "freekick_short": "short free kick",
    "corner_crossed": "corner",
    "corner_short": "short corner",
    "take_on": "take-on",
    "shot_penalty": "penalty",
    "shot_freekick": "direct free kick",
    "keeper_save": "save",
    "keeper_claim": "keeper's catch",
    "keeper_punch": "keeper's punch",
    "keeper_pick_up": "keeper's pick-up",
    "non_action": "other action",
    "dribble": "carry",
    "goalkick": "goal kick",
}
RESULTS = dict(
    zip(
        spadl.RESULTS,
        ("failed", "came off", "offside", "own goal", "yellow card", "red card"),
        strict=True,
    )
)
