"""Train and score the model under the peers' own task definitions."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from pitchmamba.data import Dataset, PitchMambaError, load
from pitchmamba.data.files import atomically
from pitchmamba.data.sources import find
from pitchmamba.pipeline.features.heads import CHAIN
from pitchmamba.pipeline.features.records import LENGTH, WIDTH, Array
from pitchmamba.pipeline.inference.answers import answers
from pitchmamba.pipeline.inference.columns import array, gap_quantile
from pitchmamba.pipeline.report.tables import Cell, Table, cell
from pitchmamba.pipeline.research.protocols import FEATURES, LEM, MARKER, OPENSTARLAB, Adapted
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.run.split import TEST
from pitchmamba.pipeline.scoring.baselines import ending_states
from pitchmamba.pipeline.training.train import train_or_load

_SECOND_QUESTION = {
    "next_side": 0.3,
    "next_actor": 0.3,
    "next_type": 3,
    "next_start": 0.6,
    "next_gap_marginal": 0.2,
}
_SETTINGS = {
    "openstarlab": ["trainer.max_epochs=10"],
    "openstarlab-full": ["trainer.max_epochs=10"],
    # Only its type is scored, and it has data enough for a larger model. Teams are not among its inputs.
    "lem": [
        "trainer.max_epochs=7",
        "trainer.loss.next_start=0.15",
        "trainer.learning_rate=0.008",
        "trainer.weight_decay=0.1",
        "model.dropout=0.06",
        "model.temporal.width=192",
        "model.temporal.hidden=384",
        "model.temporal.layers=3",
        "graph.min_actions=1000000000",
    ],
}
_BATCH, _LONGEST_GAP_S = 256, 570.97
#: Their x and y: Wyscout's percent, times 0.68 and 1.05, which is the wrong way round.
_THEIR_UNITS = np.array([68 / LENGTH, 105 / WIDTH])
_PUBLISHED = {
    "openstarlab": {
        "accuracy": 0.67,
        "f1": 0.20,
        "x": 6.94,
        "y": 15.08,
        "seconds": 3.27,
        "binned seconds": 2.69,
    },
    "lem": {"accuracy": 0.622, "weighted f1": 0.573},
}
Figures = dict[str, dict[str, float]]


def bench(
    protocols: Sequence[str], data: Path | None, out: Path, overrides: Sequence[str] = ()
) -> Iterator[Table]:
    """Yields each protocol's table, and writes it as JSON. A protocol's finished run is reused."""
    if strangers := set(protocols) - FEATURES.keys():
        raise PitchMambaError(
            f"{min(strangers)}: no such protocol. Choose from {', '.join(FEATURES)}."
        )
    for protocol in protocols or FEATURES:

        def leagues(*names: str, protocol: str = protocol) -> Dataset:
            places = (data / f"wyscout-{name}" if data else f"wyscout-{name}" for name in names)
            return load(
                [Adapted(source, protocol) for place in places for source in find(place).sources]
            )

        settings = [
            f"trainer.loss.{head.name}={_SECOND_QUESTION.get(head.name, 0)}" for head in CHAIN
        ]
        settings += [
            f"graph.features=[{','.join(FEATURES[protocol])}]",
            "trainer.periods_per_batch=3",
            "model.chances=false",
            "init=null",
            *_SETTINGS[protocol],
        ]
        if protocol == "lem":
            run = train_or_load(
                leagues("germany", "italy"),
                out / protocol,
                [
                    *settings,
                    "split.train=0.97",
                    "split.validation=0.03",
                    *overrides,
                ],
            )
            figures = _score_lem(run, leagues("england", "spain"))
        else:
            dataset = leagues("england")
            run = train_or_load(
                dataset,
                out / protocol,
                [*settings, "split.train=0.6", "split.validation=0.2", *overrides],
            )
            figures = _score_openstarlab(run, run.split.select(dataset, TEST))
        with atomically(out / f"{protocol}.json") as scratch:
            scratch.write_bytes(orjson.dumps(figures, option=orjson.OPT_INDENT_2))
        figures["published best"] = _PUBLISHED[protocol.removesuffix("-full")]
        columns = [name for name in figures["model"] if name != "targets"]
        rows = [
            [Cell(name), *(cell(values.get(c), "{:.3f}") for c in columns)]
            for name, values in figures.items()
        ]
        yield Table(f"{protocol} ({figures['model']['targets']:,} targets)", ["", *columns], rows)


def _lookup(run: Run, endings: Array) -> Array:
    """The trivial baseline: the commonest class after this class and result, in training."""
    return np.array(run.baselines["next_type"]).argmax(1)[ending_states(endings)]


def _score_openstarlab(run: Run, matches: Dataset) -> Figures:
    parts = []
    for match in matches:
        batch = run.batch(match)
        second, labels = answers(run, batch)[1], batch.labels
        places = (
            labels["next_start"],
            second.start.medians(),
            batch.frames.nodes.place[:, 0].numpy(),
        )
        columns = (
            labels["next_type"],
            array(second.type).argmax(1),
            _lookup(run, batch.graphs.endings),
            labels["next_gap_s"],
            gap_quantile(array(second.gap), 0.5),
        )
        parts.append([values[labels["next_type"] >= 0] for values in (*columns, *places)])
    # Errors are the same from either end of the pitch, so no place needs turning.
    kind, guess, looked_up, gap, wait, place, ours, repeated = (
        np.concatenate(p) for p in zip(*parts, strict=True)
    )
    classes = range(len(OPENSTARLAB.types))

    def figures(kinds: Array, places: Array, gaps: Array) -> dict[str, float]:
        """Each is computed for every 256 consecutive targets, and then averaged."""
        x, y = (np.abs(places - place) * _THEIR_UNITS).T
        rows = {
            "accuracy": kinds == kind,
            "x": x,
            "y": y,
            "seconds": np.abs(gaps - gap),
            "binned seconds": np.abs(_binned(gaps) - _binned(gap)),
        }
        batches = [slice(start, start + _BATCH) for start in range(0, len(kind), _BATCH)]
        means = {
            name: float(np.mean([values[b].mean() for b in batches]))
            for name, values in rows.items()
        }
        f1 = float(np.mean([f1_scores(kind[b], kinds[b], classes).mean() for b in batches]))
        return {"targets": len(kind), "accuracy": means.pop("accuracy"), "f1": f1, **means}

    usual = np.where(
        looked_up == OPENSTARLAB.types.index(MARKER),
        0,
        float(run.network.temporal.typical_gap_s),
    )
    return {
        "model": figures(guess, ours, wait),
        "lookup table, last place": figures(looked_up, repeated, usual),
    }


def _binned(gap_s: Array) -> Array:
    """The lower edge of each gap's bin, among 100 that are even in its logarithm."""
    low, high = np.log(1e-6), np.log(_LONGEST_GAP_S + 1e-6)
    share = ((np.log(np.where(gap_s < 1e-3, 0, gap_s) + 1e-6) - low) / (high - low)).clip(0, 1)
    return np.exp(low + np.floor(100 * share) / 100 * (high - low))


def _score_lem(run: Run, matches: Dataset) -> Figures:
    """Every event but a match's first is a target, and so is the end of its first period."""
    subtypes, parts = np.array(LEM.types).astype(int), []
    for match in matches:
        batch = run.batch(match)
        guesses = (
            subtypes[array(answers(run, batch)[1].type).argmax(1)],
            subtypes[_lookup(run, batch.graphs.endings)],
        )
        breaks = np.flatnonzero(batch.labels["next_type"][:-1] < 0)
        truth = np.insert(match.actions["subtype"].to_numpy()[1:], breaks, -1)
        parts.append(
            [truth, *(np.insert(guess[:-1], breaks + 1, 85) for guess in guesses)]
        )  # a period opens with a pass
    truth, *forecasts = (np.concatenate(part) for part in zip(*parts, strict=True))
    classes, counts = np.unique(truth, return_counts=True)
    return {
        name: {
            "targets": len(truth),
            "accuracy": float((guess == truth).mean()),
            "weighted f1": float(f1_scores(truth, guess, classes) @ counts / len(truth)),
        }
        for name, guess in zip(("model", "lookup table"), forecasts, strict=True)
    }


def f1_scores(truth: Array, guess: Array, classes: Any) -> Array:
    """For each class; 0 for one that is absent."""
    actual, said = (values[:, None] == np.asarray(classes) for values in (truth, guess))
    return 2 * (actual & said).sum(0) / np.maximum(actual.sum(0) + said.sum(0), 1)
