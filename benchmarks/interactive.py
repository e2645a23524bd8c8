"""Times what a user waits for within one match: live messages, notebook calls and the viewer.

    python benchmarks/interactive.py RUN DATA

The viewer is timed in chromium, which must be on the PATH.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from measuring import seconds, show
from playwright.sync_api import sync_playwright

from pitchmamba import Dataset, Live, Match, Run, inspect, load, load_run, replay
from pitchmamba.pipeline.inspection.canvas import png

#: Each gives the mean time in milliseconds, with the page laid out.
STEP = """() => { const start = performance.now();
  for (let i = 0; i < 50; i++) { document.querySelector("[name=later]").click(); document.body.offsetHeight; }
  return (performance.now() - start) / 50; }"""
DRAG = """async (match) => { const start = performance.now();
  const player = document.querySelector("tr:has(.number)").dataset.key;
  const row = +document.querySelector(".pm").dataset.action;
  for (let i = 0; i < 20; i++) {
    const body = JSON.stringify({ ask: "what if", row, moved: { [player]: [i / 2, 1] } });
    const answer = await (await fetch(`/ask?${match}`, { method: "POST", body })).json();
    if (answer.error) throw new Error(answer.error);
  }
  return (performance.now() - start) / 20; }"""


def live(run: Run, match: Match, state: Path) -> None:
    """After every fiftieth action, the one ten before it is corrected."""
    feed, waits = Live(run, state), defaultdict(list)
    for message in replay(match):
        kind, start = message["message"], time.perf_counter()
        if corrected := kind == "begin" and message["action_id"] % 50 == 49:
            earlier = {"game_id": message["game_id"], "action_id": message["action_id"] - 10}
            feed.send({"message": "correct", "start_x": 50.0} | earlier)
        if feed.send(message):
            name = "a correction ten actions back, and the next begin" if corrected else kind
            waits[name].append(1000 * (time.perf_counter() - start))
    for name, times in waits.items():
        show(f"live, {name}", f"{np.median(times):7.1f} ms, p99 {np.quantile(times, 0.99):.1f}")


def notebook(run: Run, dataset: Dataset, page: Path) -> None:
    match = inspect(run, dataset)
    action = match.actions["action_id"][-50]
    mate = match.at(action).players["name"][1]
    for name, job in {
        "a picture": lambda: png(match.draw(action)),
        "a what-if": lambda: match.what_if(action, move={mate: (80, 30)}),
        "an explanation": lambda: match.explain(action),
        "1,000 rollouts of ten actions": lambda: match.roll(action),
        "the match's page": lambda: inspect(run, dataset).write_html(page),
    }.items():
        show(name, f"{1000 * seconds(job, 3):7.0f} ms")
    show("its size", f"{page.stat().st_size / 1e6:7.1f} MB")


def viewer(run: str, data: str, keys: list[str]) -> None:
    words = [Path(sys.executable).with_name("pitchmamba"), "serve", run, data, "--port", "0"]
    with (
        subprocess.Popen(words, stdout=subprocess.PIPE, text=True) as app,
        sync_playwright() as browsers,
    ):
        try:
            address, waits = app.stdout.readline().split()[4], defaultdict(list)
            browser = browsers.chromium.launch(executable_path=shutil.which("chromium"))
            for query in (urlencode({"match": key}) for key in keys):
                page, start = browser.new_page(), time.perf_counter()
                page.goto(f"{address}#{query}")
                page.wait_for_selector("tr[data-key]")
                waits["opening a match"].append(1000 * (time.perf_counter() - start))
                waits["answering a drag"].append(page.evaluate(DRAG, query))
                waits["a step"].append(page.evaluate(STEP))
                page.close()
            for name, times in waits.items():
                show(f"the app, {name}", f"{np.median(times):7.0f} ms")
        finally:
            app.terminate()


if __name__ == "__main__":
    run, dataset = load_run(sys.argv[1]), load(sys.argv[2])
    with tempfile.TemporaryDirectory() as scratch:
        live(run, dataset[-1], Path(scratch) / "live.state")
        notebook(run, dataset, Path(scratch) / "match.html")
    viewer(*sys.argv[1:3], [info.key for info in dataset.infos[:5]])
