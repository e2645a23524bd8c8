"""The live predictor over JSON lines."""

from contextlib import closing
from pathlib import Path
from typing import IO

import orjson

from pitchmamba.data import PitchMambaError
from pitchmamba.pipeline.live.follow import follow
from pitchmamba.pipeline.live.predictor import Live
from pitchmamba.pipeline.run.run import RunLike

MAX_LINE_BYTES = 2**20


def serve(run: RunLike, source: IO[bytes], sink: IO[bytes], state: Path | None = None) -> int:
    """Write one line for each message: its answer, ``ok`` or ``error``. Returns the count of errors."""
    errors = number = 0
    with closing(Live(run, state)) as live:
        while line := source.readline(MAX_LINE_BYTES):
            number += 1
            if not line.strip():
                continue
            try:
                if len(line) == MAX_LINE_BYTES:
                    while line and not line.endswith(b"\n"):
                        line = source.readline(MAX_LINE_BYTES)
                    raise PitchMambaError(
                        f"The line is longer than the limit of {MAX_LINE_BYTES:,} bytes."
                    )
                reply = live.send(orjson.loads(line.decode("utf-8-sig"))) or {"ok": True}
            except PitchMambaError as error:
                reply = {"error": str(error), "line": number}
            except (orjson.JSONDecodeError, UnicodeDecodeError) as error:
                reply = {"error": f"The line is not JSON: {error}", "line": number}
            errors += "error" in reply
            sink.write(orjson.dumps(reply) + b"\n")
            sink.flush()
    return errors


def serve_file(run: RunLike, path: Path, sink: IO[bytes], state: Path | None = None) -> None:
    """Write one line for each answer to a provider's file, until interrupted."""
    if path.is_dir() or not path.parent.is_dir():
        raise PitchMambaError(f"{path}: expected one match's file of events, or where it will be.")
    with closing(Live(run, state)) as live:
        for answer in follow(live, path):
            sink.write(orjson.dumps(answer) + b"\n")
            sink.flush()
