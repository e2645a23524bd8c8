"""The live predictor over JSON lines."""

from pathlib import Path
from typing import IO

import orjson

from pitchmamba.data import PitchMambaError
from pitchmamba.pipeline.live.predictor import Live

MAX_LINE_BYTES = 2**20


def serve(run: str, source: IO[bytes], sink: IO[bytes], state: Path | None = None) -> int:
    """Write one line for each message: its answer, ``ok`` or ``error``. Returns the count of errors."""
    live, errors, number = Live(run), 0, 0
    if state and state.exists():
        live.restore(state)
    try:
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
    finally:
        if state:
            live.save(state)
    return errors
