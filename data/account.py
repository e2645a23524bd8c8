"""What was read, repaired and left out: in a line or two, and in full."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.dataset import Dataset
from pitchmamba.data.match import Match

log = logging.getLogger(__name__)
_SHOWN = 3


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 'es' if thing.endswith('ch') else 's'}"


def _some(names: Iterable[str], most: int = _SHOWN) -> str:
    listed = list(names)
    return ", ".join(listed[:most]) + f" and {len(listed) - most} more" * (len(listed) > most)


def _counts(counts: Mapping[str, int]) -> str:
    return "; ".join(f"{name} {count:,}" for name, count in Counter(counts).most_common())


def what_was_read(dataset: Dataset) -> str:
    infos = dataset.infos
    providers = " and ".join(dict.fromkeys(info.provider for info in infos))
    framed, bare = sum(i.frames > 0 for i in infos), sum(not i.has_line_ups for i in infos)
    notes = [f"{framed} with positions"] * bool(framed) + [f"{bare} without line-ups"] * bool(bare)
    return (
        f"Read {counted(len(infos), 'match')} ({', '.join(filter(None, [providers, *notes]))}) with "
        f"{counted(sum(i.actions for i in infos), 'action')}. "
        f"{counted(sum(sum(i.unused.values()) for i in infos), 'event')} had no SPADL type, and "
        f"{counted(sum(sum(i.repairs.values()) for i in infos), 'repair')} were made."
    )


def what_was_not(dataset: Dataset) -> str:
    doubted = [f"{info.game_id} ({info.doubts[0]})" for info in dataset.infos if info.doubts]
    files = [f"{Path(name).name} ({cause})" for name, cause in dataset.left_out.items()]
    parts = {
        f"Left out {counted(len(dataset.skipped), 'listed match')} without events": _some(
            dataset.skipped
        ),
        "Left out": _some(files),
        f"In doubt, {counted(len(doubted), 'match')}": _some(doubted, 2),
    }
    return " ".join(f"{lead}: {names}." for lead, names in parts.items() if names)


def log_summary(dataset: Dataset) -> None:
    log.info("%s", what_was_read(dataset))
    if rest := what_was_not(dataset):
        log.warning("%s See pitchmamba check.", rest)


@dataclass(frozen=True)
class Account:
    """Of each match that was read, and of whatever was not. Print it, or take its ``table``."""

    dataset: Dataset
    #: The message for each match or file that cannot be read.
    refusals: list[str]

    @property
    def table(self) -> pl.DataFrame:
        """One row for each match."""
        return pl.DataFrame([_row(match) for match in self.dataset], infer_schema_length=None)

    def __str__(self) -> str:
        lines = [line for match in self.dataset for line in _lines(match)]
        lines += [
            f"Left out: match {game}, which is listed without events"
            for game in self.dataset.skipped
        ]
        lines += [f"Left out: {name} ({cause})" for name, cause in self.dataset.left_out.items()]
        lines += [f"Refused: {refusal}" for refusal in self.refusals]
        lines.append(what_was_read(self.dataset))
        if len(self.dataset) > 1 and self.dataset.repairs:
            lines.append(f"All repairs: {_counts(self.dataset.repairs)}.")
        return "\n".join([*lines, what_was_not(self.dataset)]).rstrip()


def _row(match: Match) -> dict[str, object]:
    info, actions = match.info, match.actions
    minutes = actions.group_by("period_id").agg(pl.col("time_seconds").max()).sort("period_id")
    results = Counter(spadl.RESULTS[result] for result in actions["result_id"])
    stated = info.stated_score
    return {
        "game_id": info.game_id,
        "provider": info.provider,
        "match": info.title,
        "kickoff": info.kickoff,
        "file": info.origin,
        "score": f"{info.score[0]}-{info.score[1]}",
        "stated_score": stated and f"{stated[0]}-{stated[1]}",
        "minutes": " + ".join(f"{seconds / 60:.0f}" for seconds in minutes["time_seconds"]),
        "actions": info.actions,
        "frames": info.frames,
        "line_ups": info.has_line_ups,
        "players": actions["team_id", "player_id"].drop_nulls().n_unique(),
        "cards": f"{results['yellow_card']} yellow, {results['red_card']} red",
        "types": _counts(Counter(spadl.TYPES[kind] for kind in actions["type_id"])),
        "unused": _counts(info.unused),
        "repairs": _counts(info.repairs),
        "doubts": "; ".join(info.doubts),
    }


def _lines(match: Match) -> list[str]:
    row = _row(match)
    stated = (
        f"the file states {row['stated_score']}" if row["stated_score"] else "the file states none"
    )
    parts = {
        "file": row["file"],
        "score": f"{row['score']} ({stated}), in {row['minutes']} minutes; cards on fouls: {row['cards']}",
        "players": f"{row['players']} acted, {'with' if row['line_ups'] else 'without'} line-ups",
        "actions": f"{row['actions']:,}, {row['frames']:,} with positions: {row['types']}",
        "no action": row["unused"],
        "repairs": row["repairs"],
        "IN DOUBT": row["doubts"],
    }
    title = f"{row['provider']} {row['game_id']}: {row['match']}, {row['kickoff'] or 'no date'}"
    return [title, *(f"  {name:<10} {text}" for name, text in parts.items() if text), ""]
