"""A simulated 90-minute match at 25 Hz, from its files to predictions, against kloppy's parse alone.

python benchmarks/tracking.py RUN
"""

import os
import sys
import tempfile
from pathlib import Path

from speed import command

from pitchmamba.data.simulator import simulate

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PITCHMAMBA_CACHE"] = scratch
        folder = simulate(Path(scratch) / "match", matches=1, minutes=45, format="tracking")
        parse = "import sys; from kloppy import secondspectrum; secondspectrum.load(*sys.argv[1:])"
        files = folder / "10000_meta.xml", folder / "10000_tracking.jsonl"
        command("kloppy's parse alone", sys.executable, "-c", parse, *files)
        command(
            "pitchmamba predict, cold",
            "predict",
            sys.argv[1],
            folder,
            "--out",
            folder / "p.parquet",
        )
