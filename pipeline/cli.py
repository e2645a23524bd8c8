"""The command line. Each command imports what it needs, so that ``--help`` is instant."""

import argparse
import logging
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pitchmamba.data import Dataset
    from pitchmamba.pipeline import Run

Arguments = argparse.Namespace
LEAK, BAD_INPUT, INTERRUPTED, TERMINATED = 1, 2, 130, 143

_DATA = "a file, a folder in a provider's layout, or a name such as demo or wyscout-england"
_RUN = 'a run folder, or "pretrained"'


def main(argv: Sequence[str] | None = None) -> int:
    parser = _parser()
    # argparse cannot take key=value words on both sides of an option by itself.
    arguments, rest = parser.parse_known_args(argv)
    if rest and (not hasattr(arguments, "words") or any(word.startswith("-") for word in rest)):
        parser.error(f"unrecognized arguments: {' '.join(rest)}")
    if rest:
        arguments.words += rest
    from pitchmamba.data import PitchMambaError

    logging.basicConfig(format="%(message)s")
    logging.getLogger("pitchmamba").setLevel(logging.INFO)
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    try:
        return arguments.command(arguments) or 0
    except BrokenPipeError:
        return 0
    except (PitchMambaError, OSError) as error:
        print(f"pitchmamba: {error}", file=sys.stderr)
        return BAD_INPUT
    except (KeyboardInterrupt, SystemExit) as stop:
        if (status := getattr(stop, "code", INTERRUPTED)) not in (INTERRUPTED, TERMINATED):
            raise
        print("pitchmamba: interrupted. The same command resumes a run.", file=sys.stderr)
        return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pitchmamba", description="Predict what happens next in a football match."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[[Arguments], int | None]) -> argparse.ArgumentParser:
        sub = commands.add_parser(
            command.__name__[1:], help=command.__doc__, description=command.__doc__
        )
        sub.set_defaults(command=command)
        return sub

    sub = add(_train)
    sub.add_argument(
        "words",
        nargs="+",
        metavar="DATA [key=value ...]",
        help=f"{_DATA}; then settings such as trainer.max_epochs=3",
    )
    sub.add_argument(
        "--out", required=True, type=Path, metavar="RUN", help="the run folder to write"
    )

    sub = add(_predict)
    sub.add_argument("run", metavar="RUN", help=_RUN)
    sub.add_argument("data", nargs="+", metavar="DATA", help=_DATA)
    sub.add_argument("--out", required=True, type=Path, metavar="FILE", help=".parquet or .csv")
    sub.add_argument(
        "--level", type=float, help="add conformal sets and regions at a level such as 0.9"
    )

    evaluate, audit = add(_evaluate), add(_audit)
    for sub in (evaluate, audit):
        sub.add_argument("run", metavar="RUN", help=_RUN)
        sub.add_argument(
            "data", nargs="*", metavar="DATA", help="by default, what the run was trained on"
        )
    evaluate.add_argument(
        "--compare",
        nargs="+",
        default=[],
        metavar="OTHER",
        help="runs or tables of predictions to pair it with",
    )
    evaluate.add_argument(
        "--trees", action="store_true", help="fit the LightGBM baseline, once for each run"
    )
    evaluate.add_argument("--no-audit", action="store_true", help="skip the leakage audit")
    evaluate.add_argument(
        "--out", type=Path, metavar="FOLDER", help="write here instead of into RUN"
    )
    audit.add_argument(
        "--matches", type=int, default=6, help="how many matches to cut (default: 6)"
    )
    audit.add_argument(
        "--moments", type=int, default=6, help="at how many actions in each (default: 6)"
    )
    audit.add_argument("--seed", type=int, default=0, help="picks other matches and moments")

    sub = add(_check)
    sub.add_argument("data", nargs="+", metavar="DATA", help=_DATA)
    sub.add_argument("--out", type=Path, metavar="FILE", help="also write one row a match, as .csv")

    sub = add(_simulate)
    sub.add_argument(
        "--out", required=True, type=Path, metavar="FOLDER", help="a new or empty folder"
    )
    sub.add_argument("--matches", type=int, default=20, help="default: 20")
    sub.add_argument("--minutes", type=float, default=45, help="in each half (default: 45)")
    sub.add_argument("--seed", type=int, default=0)
    sub.add_argument(
        "--format",
        choices=("wyscout", "statsbomb", "spadl", "tracking"),
        default="wyscout",
        help="statsbomb has 360 frames; tracking adds 25 Hz files to SPADL",
    )

    sub = add(_inspect)
    sub.add_argument("run", metavar="RUN", help=_RUN)
    sub.add_argument("data", nargs="+", metavar="DATA", help=_DATA)
    sub.add_argument("--match", metavar="ID", help="by default, the last one")
    sub.add_argument(
        "--out",
        required=True,
        type=Path,
        metavar="FILE",
        help=".html for the match; .png or .gif for a possession",
    )
    sub.add_argument("--possession", type=int, metavar="N", help="the one to draw")

    sub = add(_ratings)
    sub.add_argument("run", metavar="RUN", help=_RUN)
    sub.add_argument(
        "data", nargs="*", metavar="DATA", help="by default, what the run was trained on"
    )
    sub.add_argument("--out", required=True, type=Path, metavar="FILE", help="a .csv file")
    sub.add_argument("--by", choices=("player", "team"), default="player")
    sub.add_argument(
        "--folds",
        type=int,
        default=3,
        help="models to cross-fit; 0 scores held-out matches only (default: 3)",
    )
    sub.add_argument("--min-minutes", type=float, default=450, help="default: 450")

    sub = add(_live)
    sub.add_argument("run", metavar="RUN", help=_RUN)
    sub.add_argument(
        "--state", type=Path, metavar="FILE", help="keep every message here, and carry on from it"
    )

    sub = add(_replay)
    sub.add_argument("data", nargs="+", metavar="DATA", help=_DATA)
    sub.add_argument("--match", metavar="ID", help="by default, every match in turn")

    sub = add(_bench)
    sub.add_argument(
        "words",
        nargs="*",
        metavar="[PROTOCOL ...] [key=value ...]",
        help="openstarlab, openstarlab-full or lem; by default all three",
    )
    sub.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="holds wyscout-england and the other leagues; by default they are downloaded",
    )
    sub.add_argument(
        "--out", type=Path, default=Path("runs/bench"), metavar="FOLDER", help="default: runs/bench"
    )

    sub = add(_study)
    sub.add_argument(
        "grid",
        nargs="?",
        default="full",
        metavar="GRID",
        help="a YAML file, or full (the default) or demo",
    )
    sub.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="holds the grid's data sets by name; by default they are downloaded",
    )
    sub.add_argument(
        "--out", type=Path, default=Path("runs/study"), metavar="FOLDER", help="default: runs/study"
    )
    for name in ("train", "predict", "evaluate", "audit", "check", "inspect", "ratings", "replay"):
        commands.choices[name].add_argument(
            "--provider", metavar="NAME", help="whose ids the SPADL tables hold, if they do not say"
        )
    for name in ("train", "predict", "evaluate", "audit", "inspect", "ratings", "live"):
        commands.choices[name].add_argument(
            "--device", choices=("auto", "cpu", "cuda"), help="default: cuda if there is one"
        )
    return parser


def _run(arguments: Arguments) -> "Run":
    from pitchmamba.pipeline import load_run

    return load_run(arguments.run, arguments.device or "auto")


def _data(arguments: Arguments, given: list[str] | None = None) -> "Dataset | None":
    """None if the command names none, and so means the run's own."""
    from pitchmamba.data import load

    given = given or arguments.data
    return load(given, provider=arguments.provider) if given else None


def _check(arguments: Arguments) -> int:
    """Give the account of each match: what was read, repaired and left out. Needs no model."""
    from pitchmamba.data import check
    from pitchmamba.data.files import atomically, write_csv
    from pitchmamba.data.outputs import check_output

    account = check(arguments.data, provider=arguments.provider)
    if arguments.out:
        check_output(arguments.out, account.dataset)
        with atomically(arguments.out) as scratch:
            write_csv(account.table, scratch)
    print(account)
    for refusal in account.refusals[:1]:
        print(f"pitchmamba: {refusal}", file=sys.stderr)
    return BAD_INPUT if account.refusals else 0


def _train(arguments: Arguments) -> None:
    """Fit, calibrate and evaluate a model."""
    from pitchmamba.data import PitchMambaError
    from pitchmamba.data.files import read_json
    from pitchmamba.pipeline.report.tables import summary
    from pitchmamba.pipeline.workflows import train

    data = [word for word in arguments.words if "=" not in word or Path(word).exists()]
    if not data:
        raise PitchMambaError(f"DATA is missing: give {_DATA}.")
    overrides = [word for word in arguments.words if word not in data]
    overrides += [f"trainer.accelerator={arguments.device}"] * bool(arguments.device)
    run = train(_data(arguments, data) if arguments.provider else data, arguments.out, overrides)
    if run.folder and (run.folder / "metrics.json").exists():
        print(
            f"{summary(read_json(run.folder / 'metrics.json'))}\n\nReport: "
            f"{run.folder / 'report.html'}"
        )
    elif run.folder:
        print(f"Saved {run.folder}. No match was held out for testing, so there is no report.")


def _predict(arguments: Arguments) -> None:
    """Write one row of predictions for each action."""
    from pitchmamba.data import PitchMambaError
    from pitchmamba.data.outputs import check_output
    from pitchmamba.pipeline.inference.table import match_tables, write_tables

    out = arguments.out
    if out.suffix.lower() not in (".parquet", ".csv"):
        raise PitchMambaError(f"{out}: expected a name that ends in .parquet or .csv.")
    run = _run(arguments)
    dataset = run.data_or(_data(arguments))
    check_output(out, dataset)
    rows = write_tables(match_tables(run, dataset, arguments.level), out)
    print(f"Wrote {rows:,} actions of {len(dataset)} matches to {out}")


def _evaluate(arguments: Arguments) -> int:
    """Audit a run, score it on held-out matches, and write metrics.json and report.html."""
    from pitchmamba.pipeline import Audit, evaluate
    from pitchmamba.pipeline.report.tables import summary

    run = _run(arguments)
    options = {
        "compare": arguments.compare,
        "audit": not arguments.no_audit,
        "trees": arguments.trees,
        "out": arguments.out,
    }
    result = evaluate(run, _data(arguments), **options)
    print(summary(result))
    verdict = Audit(**result["audit"] or {})
    if result["audit"]:
        print(f"\n{verdict}")
    print(f"\nReport: {(arguments.out or run.output_folder) / 'report.html'}")
    return 0 if verdict.passed else LEAK


def _audit(arguments: Arguments) -> int:
    """Check that no prediction sees its own future. Exits 1 on a leak."""
    from pitchmamba.pipeline import audit

    result = audit(
        _run(arguments), _data(arguments), arguments.matches, arguments.moments, arguments.seed
    )
    print(result)
    return 0 if result.passed else LEAK


def _simulate(arguments: Arguments) -> None:
    """Write a simulated league in a provider's layout, with its true probabilities."""
    from pitchmamba.data.simulator import simulate

    simulate(arguments.out, arguments.matches, arguments.minutes, arguments.seed, arguments.format)
    print(f"Wrote {arguments.matches} simulated matches to {arguments.out}")


def _inspect(arguments: Arguments) -> None:
    """Write a match as a page to step through, or a possession as a picture."""
    from pitchmamba.data import PitchMambaError
    from pitchmamba.pipeline import inspect

    whole = arguments.possession is None
    if whole != (arguments.out.suffix.lower() in (".html", ".htm")):
        raise PitchMambaError(
            f"{arguments.out}: expected .html for a match, or .png or .gif with --possession."
        )
    match = inspect(_run(arguments), _data(arguments), arguments.match)
    match.write_html(arguments.out) if whole else match.export(arguments.possession, arguments.out)
    print(f"Wrote {match.match.info.title} to {arguments.out}")


def _ratings(arguments: Arguments) -> None:
    """Write each player's or team's value added and surprise, out of sample."""
    from pitchmamba.data import PitchMambaError
    from pitchmamba.pipeline import ratings

    a = arguments
    if a.out.suffix.lower() != ".csv":
        raise PitchMambaError(f"{a.out}: expected a name that ends in .csv.")
    print(
        f"Wrote {ratings(_run(a), _data(a), a.by, a.folds, a.min_minutes, a.out).height} "
        f"rows to {a.out}"
    )


def _live(arguments: Arguments) -> int:
    """Answer JSON-lines messages from standard input, one line out for each line in."""
    from pitchmamba.pipeline.live.serve import serve

    return (
        BAD_INPUT
        if serve(_run(arguments), sys.stdin.buffer, sys.stdout.buffer, arguments.state)
        else 0
    )


def _replay(arguments: Arguments) -> None:
    """Write matches as the JSON-lines messages that the live command takes."""
    import orjson

    from pitchmamba.data import load
    from pitchmamba.pipeline.live.replay import replay

    dataset = load(arguments.data, provider=arguments.provider)
    for match in [dataset.match(arguments.match)] if arguments.match else dataset:
        sys.stdout.buffer.writelines(orjson.dumps(message) + b"\n" for message in replay(match))


def _bench(arguments: Arguments) -> None:
    """Train and score the model under the protocols that its peers published."""
    from pitchmamba.pipeline.research.bench import bench

    names, overrides = (
        [word for word in arguments.words if ("=" in word) == sign] for sign in (False, True)
    )
    for table in bench(names, arguments.data, arguments.out, overrides):
        print(f"\n{table}")


def _study(arguments: Arguments) -> None:
    """Run a grid of variants, resuming if it was stopped, and write its tables and plots."""
    from pitchmamba.pipeline.research.study import study

    print(study(arguments.grid, arguments.out, arguments.data).read_text(encoding="utf-8"))


if __name__ == "__main__":
    sys.exit(main())
