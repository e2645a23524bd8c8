"""An evaluation in plain sentences: accuracy, calibration and weak spots."""

from collections.abc import Iterator
from typing import Any

from pitchmamba.pipeline.scoring.tasks import HEADLINE

#: "good", "unclear" or "bad", and a sentence.
Verdict = tuple[str, str]
#: A slice with fewer rows than this says too little to be shown.
LEAST_ROWS = 100
_CALIBRATED = {
    "type": "action types",
    "receiver": "receivers",
    "next_type": "next types",
    "xpass": "completion",
}
_WEAK = {"type": "the type", "receiver": "the receiver", "pass_end": "a pass's end"}
_SLICES = {
    "third": "in the {} third",
    "phase": "in {} situations",
    "role": "when the player's role is {}",
    "score": "when the team is {}",
    "player": "for a player who is {}",
    "positions": "where positions are {}",
}


def verdicts(result: dict[str, Any]) -> dict[str, list[Verdict]]:
    return {
        "Accuracy": list(_accuracy(result)),
        "Calibration": list(_calibration(result)),
        "Weak spots": list(_weak_spots(result)),
    }


def _shown(task: str, value: float) -> str:
    return f"{value:.2f} m" if task == "pass_end" else f"NLL {value:.3f}"


def _accuracy(result: dict[str, Any]) -> Iterator[Verdict]:
    """Against the best rival in each main task."""
    for task in (*HEADLINE, "xg", "xpass"):
        figures = result["tasks"].get(task, {})
        gains = {
            n: f["model_gain"]
            for n, f in figures.items()
            if not n.startswith("model") and f["model_gain"]["rows"]
        }
        if not gains:
            continue
        rival, metric = (
            min(gains, key=lambda name: gains[name]["mean"]),
            "distance_m" if task == "pass_end" else "nll",
        )
        ours, theirs = (_shown(task, figures[name][metric]["mean"]) for name in ("model", rival))
        gain, doubt = gains[rival], ""
        if gain["low"] is None:
            mood, words = "unclear", "ahead of" if gain["mean"] > 0 else "behind"
            doubt = " One match gives no interval."
        elif gain["low"] > 0 or gain["high"] < 0:
            mood, words = ("good", "better than") if gain["low"] > 0 else ("bad", "worse than")
        else:
            mood, words = "unclear", "not measurably different from"
        yield (
            mood,
            f"{result['titles'][task]}: {ours}, {words} its closest rival, {rival} ({theirs}).{doubt}",
        )


def _calibration(result: dict[str, Any]) -> Iterator[Verdict]:
    errors, off = [], []
    for task, name in _CALIBRATED.items():
        model = result["tasks"].get(task, {}).get("model", {})
        if (error := model.get("calibration", {}).get("ece")) is not None:
            errors.append(f"{100 * error:.1f} for {name}")
            # Even true chances miss by about this much, on so many rows.
            off += [name] * (error > 0.02 + 1.5 / model["nll"]["rows"] ** 0.5)
    trust = (
        f"Do not take its chances of {' or '.join(off)} at face value"
        if off
        else "Its chances can be taken at face value"
    )
    yield (
        "bad" if off else "good",
        f"{trust}. In percentage points, they miss by {', '.join(errors)}.",
    )
    if (cover := result["tasks"]["receiver"]["model"].get("conformal_90")) and cover[
        "rows"
    ] >= LEAST_ROWS:
        holds = abs(cover["mean"] - 0.9) < 0.03 + 0.6 / cover["rows"] ** 0.5
        yield (
            "good" if holds else "bad",
            f"Its 90% short lists held the receiver {cover['mean']:.0%} of the time.",
        )


def _weak_spots(result: dict[str, Any]) -> Iterator[Verdict]:
    """For each task, the slice that is most surely harder than the whole."""
    for task, name in _WEAK.items():
        whole = result["tasks"][task]["model"]["distance_m" if task == "pass_end" else "nll"][
            "mean"
        ]
        slices = [
            (
                figures[task]["low"] or figures[task]["mean"],
                figures[task],
                _SLICES[group].format(value),
            )
            for group, values in result["slices"].items()
            for value, figures in values.items()
            if figures[task]["rows"] >= LEAST_ROWS
        ]
        if slices and (worst := max(slices, key=lambda each: each[0]))[0] > 1.05 * whole:
            _, own, where = worst
            found = f"{_shown(task, own['mean'])} on {own['rows']:,} rows"
            yield (
                "unclear",
                f"It finds {name} hardest {where}: {found}, against {_shown(task, whole)} overall.",
            )
