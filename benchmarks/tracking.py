"""A 90-minute match at 25 Hz from its files to predictions, and the receivers of a real one.

    python benchmarks/tracking.py RUN [SPORTEC]

The match is simulated, in Second Spectrum's format. SPORTEC is a folder with one real match's events,
information and 20 minutes of positions. Those are scored as they are, and
then repeated to a whole match's size.
"""

import os
import re
import shutil
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
from measuring import command, show
from scipy.stats import binomtest

from pitchmamba import predict
from pitchmamba.data.simulator import simulate

HALF = 45 * 60 * 25


def receivers(run: str, folder: Path) -> None:
    passes = predict(run, folder).filter(
        "has_positions", pl.col("type_name").is_in(["pass", "cross"])
    )
    rows = passes.drop_nulls("receiver_id").to_dicts()
    for name, picked in {
        "the likeliest receiver": lambda mates: max(mates, key=lambda mate: mate["p_pass"]),
        "the nearest team-mate": lambda mates: mates[0],
    }.items():
        hits = [picked(row["candidates"])["player_id"] == row["receiver_id"] for row in rows]
        low, high = binomtest(sum(hits), len(hits)).proportion_ci()
        show(name, f"{np.mean(hits):7.3f} ({low:.3f} to {high:.3f}) of {len(hits)} passes")


def whole_size(folder: Path, out: Path) -> Path:
    (positions,) = shutil.copytree(folder, out).glob("*positions*")
    (events,) = out.glob("*events*")
    log = ElementTree.parse(events)
    times = {event: datetime.fromisoformat(event.get("EventTime")) for event in log.getroot()}
    for event, time in times.items():  # the repeats belong to no event
        if time > min(times.values()) + timedelta(minutes=20):
            log.getroot().remove(event)
    log.write(events)
    head, *sets = positions.read_text("utf-8").split("<FrameSet")
    with positions.open("w", encoding="utf-8") as file:
        file.write(head)
        for section, first, sign in (("firstHalf", 10_000, 1), ("secondHalf", 100_000, -1)):
            for text in sets:
                frames = re.findall(r'( T="[^"]*") X="([^"]*)" Y="([^"]*)"([^>]*>)', text)
                file.write(f"<FrameSet{text.partition('>')[0].replace('firstHalf', section)}>\n")
                for number in range(HALF):
                    clock, x, y, rest = frames[number // 2 % len(frames)]
                    place = (
                        f'X="{sign * float(x)}" Y="{sign * float(y)}" D="0.00" S="0.00" A="0.00"'
                    )
                    file.write(f'<Frame N="{first + number}"{clock} {place}{rest}\n')
                file.write("</FrameSet>\n")
        file.write("</Positions></PutDataRequest>\n")
    return out


if __name__ == "__main__":
    run, real = sys.argv[1], [Path(folder) for folder in sys.argv[2:]]
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PITCHMAMBA_CACHE"], root = scratch, Path(scratch)
        matches = {
            "Second Spectrum": simulate(root / "match", matches=1, minutes=45, format="tracking")
        }
        for folder in real:
            receivers(run, folder)
            matches["Sportec"] = whole_size(folder, root / "sportec")
        for name, folder in matches.items():
            command(
                f"predict, cold, {name}",
                "predict",
                run,
                folder,
                "--out",
                root / "p.parquet",
                "--anyway",
            )
