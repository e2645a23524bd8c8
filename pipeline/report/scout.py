"""The opposition report, as one page."""

import os
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from pitchmamba.data.outputs import check_output
from pitchmamba.pipeline.inspection.habits import SECTIONS
from pitchmamba.pipeline.inspection.scouting import TeamProfile, profile
from pitchmamba.pipeline.report.html import write_page
from pitchmamba.pipeline.run.run import RunLike, load_run

#: Where ``pitchmamba serve`` listens by default.
LOOPBACK, PORT = "127.0.0.1", 8050


def scout(
    run: RunLike,
    data: Any,
    team: object,
    last: int | None = None,
    out: str | os.PathLike[str] | None = None,
) -> TeamProfile:
    """How a team, named by id or name, differs from an average one in its ``last`` matches or in all.

    ``out`` is a page to write.
    """
    run = load_run(run)
    dataset = run.data_or(data)
    if out:
        check_output(Path(out), dataset)
    found = profile(run, dataset, team, last)
    if out:
        write_page(
            Path(out),
            Path(__file__).with_name("scout.html"),
            profile=found,
            sections={name: found.habits.filter(section=name).to_dicts() for name in SECTIONS},
            moments=found.moments.fill_nan(None).rows_by_key("claim", named=True),
            link=lambda moment: (
                f"http://{LOOPBACK}:{PORT}/#"
                + urlencode({"match": moment["game_id"], "action": moment["action_id"]})
            ),
        )
    return found
