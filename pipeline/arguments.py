"""What each command takes."""

import argparse
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

DATA = "a file, a folder in a provider's layout, or a name such as demo or wyscout-england"
_RUN = 'a run folder, or "pretrained"'


def parser_of(commands_by_name: Mapping[str, Callable[..., Any]]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pitchmamba", description="Predict what happens next in a football match."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str) -> argparse.ArgumentParser:
        command = commands_by_name[f"_{name}"]
        sub = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        sub.set_defaults(command=command)
        return sub

    sub = add("train")
    sub.add_argument(
        "words",
        nargs="+",
        metavar="DATA [key=value ...]",
        help=f"{DATA}; then settings such as trainer.max_epochs=3",
    )
    sub.add_argument(
        "--out", required=True, type=Path, metavar="RUN", help="the run folder to write"
    )

    sub = add("predict")
    sub.add_argument("run", metavar="RUN", help=_RUN)
    sub.add_argument("data", nargs="+", metavar="DATA", help=DATA)
    sub.add_argument("--out", required=True, type=Path, metavar="FILE", help=".parquet or .csv")
    sub.add_argument(
        "--level", type=float, help="add conformal sets and regions at a level such as 0.9"
    )

    sub = add("options")
    sub.add_argument("run", metavar="RUN", help=_RUN)
    sub.add_argument("data", nargs="+", metavar="DATA", help=DATA)
    sub.add_argument("--out", required=True, type=Path, metavar="FILE", help=".parquet or .csv")

    sub = add("update")
    sub.add_argument("run", metavar="RUN", help="a run folder")
    sub.add_argument(
        "words", nargs="+", metavar="DATA [key=value ...]", help="its matches and the new ones"
    )
    sub.add_argument(
        "--out", required=True, type=Path, metavar="NEW", help="the run folder to write"
    )

    scout, serve = add("scout"), add("serve")
    for sub in (scout, serve):
        sub.add_argument("run", metavar="RUN", help=_RUN)
        sub.add_argument("data", nargs="+", metavar="DATA", help=DATA)
    scout.add_argument("--team", required=True, metavar="NAME", help="its name or id")
    scout.add_argument("--last", type=int, metavar="N", help="only its latest matches")
    scout.add_argument("--out", required=True, type=Path, metavar="FILE", help="an .html file")
    serve.add_argument(
        "--port", type=int, default=8050, help="default: 8050; 0 for any that is free"
    )

    evaluate, audit = add("evaluate"), add("audit")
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

    sub = add("check")
    sub.add_argument("data", nargs="+", metavar="DATA", help=DATA)
    sub.add_argument("--out", type=Path, metavar="FILE", help="also write one row a match, as .csv")

    sub = add("simulate")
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

    sub = add("inspect")
    sub.add_argument("run", metavar="RUN", help=_RUN)
    sub.add_argument("data", nargs="+", metavar="DATA", help=DATA)
    sub.add_argument("--match", metavar="ID", help="by default, the last one")
    sub.add_argument(
        "--out",
        required=True,
        type=Path,
        metavar="FILE",
        help=".html for the match; .png or .gif for a possession",
    )
    sub.add_argument("--possession", type=int, metavar="N", help="the one to draw")

    sub = add("ratings")
    sub.add_argument("run", metavar="RUN", help=_RUN)
    sub.add_argument(
        "data", nargs="*", metavar="DATA", help="by default, what the run was trained on"
    )
    sub.add_argument("--out", required=True, type=Path, metavar="FILE", help="a .csv file")
    sub.add_argument("--by", choices=("player", "team"), default="player")
    sub.add_argument(
        "--folds",
        type=int,
        help="cross-fit this many models; 0 rates held-out matches only",
    )
    sub.add_argument(
        "--min-minutes", type=float, help="default: 450, or less in a short tournament"
    )

    sub = add("live")
    sub.add_argument("run", metavar="RUN", help=_RUN)
    sub.add_argument(
        "--state", type=Path, metavar="FILE", help="keep every message here, and carry on from it"
    )

    sub.add_argument(
        "--follow",
        type=Path,
        metavar="FILE",
        help="read a provider's file as it changes, not standard input",
    )

    sub = add("replay")
    sub.add_argument("data", nargs="+", metavar="DATA", help=DATA)
    sub.add_argument("--match", metavar="ID", help="by default, every match in turn")

    sub = add("bench")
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

    sub = add("study")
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
    answering = "predict", "options", "inspect", "ratings", "scout", "serve"
    for name in (*answering, "train", "update", "evaluate", "audit", "check", "replay"):
        commands.choices[name].add_argument(
            "--provider", metavar="NAME", help="whose ids the SPADL tables hold, if they do not say"
        )
    for name in (*answering, "train", "update", "evaluate", "audit", "live"):
        commands.choices[name].add_argument(
            "--device", choices=("auto", "cpu", "cuda"), help="default: cuda if there is one"
        )
    for name in (*answering, "live"):
        commands.choices[name].add_argument(
            "--anyway", action="store_true", help="answer even where the run's chances do not hold"
        )
    return parser
