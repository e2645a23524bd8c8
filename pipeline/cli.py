"""The command line. Each command imports what it needs, so that ``--help`` is instant."""

import argparse
import logging
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pitchmamba.pipeline.arguments import DATA, parser_of

if TYPE_CHECKING:
    from pitchmamba.data import Dataset
    from pitchmamba.pipeline import Run

Arguments = argparse.Namespace
LEAK, BAD_INPUT, INTERRUPTED, TERMINATED = 1, 2, 130, 143


def main(argv: Sequence[str] | None = None) -> int:
    parser = parser_of(globals())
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
        resumes = " The same command resumes a run." * (
            arguments.command in (_train, _update, _bench, _study)
        )
        print(f"pitchmamba: interrupted.{resumes}", file=sys.stderr)
        return status


def _run(arguments: Arguments) -> "Run":
    from pitchmamba.pipeline import load_run

    return load_run(arguments.run, arguments.device or "auto", getattr(arguments, "anyway", False))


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


def _data_and_settings(arguments: Arguments) -> tuple[Any, list[str]]:
    from pitchmamba.data import PitchMambaError

    data = [word for word in arguments.words if "=" not in word or Path(word).exists()]
    if not data:
        raise PitchMambaError(f"DATA is missing: give {DATA}.")
    overrides = [word for word in arguments.words if word not in data]
    overrides += [f"trainer.accelerator={arguments.device}"] * bool(arguments.device)
    return _data(arguments, data) if arguments.provider else data, overrides


def _ending(out: Path, *suffixes: str) -> Path:
    from pitchmamba.data import PitchMambaError

    if out.suffix.lower() not in suffixes:
        raise PitchMambaError(f"{out}: expected a name that ends in {' or '.join(suffixes)}.")
    return out


def _train(arguments: Arguments) -> int:
    """Fit, calibrate, audit and evaluate a model. Exits 1 on a leak."""
    from pitchmamba.data.files import read_json
    from pitchmamba.pipeline import Audit, train
    from pitchmamba.pipeline.report.tables import summary

    data, overrides = _data_and_settings(arguments)
    folder = train(data, arguments.out, overrides).folder
    if folder and (folder / "metrics.json").exists():
        result = read_json(folder / "metrics.json")
        verdict = Audit(result["audit"]["findings"], result["audit"]["flags"])
        print(f"{summary(result)}\n{verdict}\n\nReport: {folder / 'report.html'}")
        return 0 if verdict.passed else LEAK
    if folder:
        print(f"Saved {folder}. No match was held out for testing, so there is no report.")
    return 0


def _update(arguments: Arguments) -> None:
    """Score a run on the matches that its data has gained, and then learn them."""
    from pitchmamba.data.files import read_json
    from pitchmamba.pipeline import update
    from pitchmamba.pipeline.report.tables import summary

    data, overrides = _data_and_settings(arguments)
    if folder := update(_run(arguments), data, arguments.out, overrides).folder:
        print(
            f"The old run on the new matches:\n{summary(read_json(folder / 'before.json'))}\n\nSaved {folder}."
        )


def _write(arguments: Arguments, tables: Callable[..., Any], rows: str) -> None:
    from pitchmamba.data.outputs import check_output
    from pitchmamba.pipeline.inference.table import write_tables

    out, run = _ending(arguments.out, ".parquet", ".csv"), _run(arguments)
    dataset = run.data_or(_data(arguments))
    check_output(out, dataset)
    print(
        f"Wrote {write_tables(tables(run, dataset), out):,} {rows} of {len(dataset)} matches to {out}"
    )


def _predict(arguments: Arguments) -> None:
    """Write one row of predictions for each action."""
    from pitchmamba.pipeline.inference.table import match_tables

    _write(arguments, partial(match_tables, level=arguments.level), "actions")


def _options(arguments: Arguments) -> None:
    """Write each pass, carry and shot that was open to the player, with its chances and value."""
    from pitchmamba.pipeline.inference.options import option_tables

    _write(arguments, option_tables, "options")


def _scout(arguments: Arguments) -> None:
    """Write an opposition report: how a team differs from an average one in the same moments."""
    from pitchmamba.pipeline import scout

    out = _ending(arguments.out, ".html", ".htm")
    found = scout(_run(arguments), _data(arguments), arguments.team, arguments.last, out)
    print(*found.claims["text"], f"Wrote the report on {found.team} to {out}", sep="\n")


def _serve(arguments: Arguments) -> None:
    """Open the viewer over a whole season, with the model behind it, on this computer only."""
    from pitchmamba.pipeline import serve

    serve(_run(arguments), _data(arguments), arguments.port)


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
    """Write the value that each player or team adds over a stranger in the same moments."""
    from pitchmamba.pipeline import ratings

    a, out = arguments, _ending(arguments.out, ".csv")
    print(
        f"Wrote {ratings(_run(a), _data(a), a.by, a.folds, a.min_minutes, out).height} rows to {out}"
    )


def _live(arguments: Arguments) -> int:
    """Answer JSON-lines messages from standard input, one line out for each line in."""
    from pitchmamba.pipeline.live.serve import serve, serve_file

    run = _run(arguments)
    if threading.current_thread() is threading.main_thread():
        # polars' own handler restarts a read that Ctrl-C has interrupted.
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if arguments.follow:
        serve_file(run, arguments.follow, sys.stdout.buffer, arguments.state)
    return BAD_INPUT if serve(run, sys.stdin.buffer, sys.stdout.buffer, arguments.state) else 0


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
