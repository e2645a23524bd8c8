"""The shipped weights on each provider's data, with no training, as raw files and as bare tables.

    python benchmarks/shipped.py DATA [DATA ...]

The last 20 matches of each are scored. The table of counts beside them is fitted on up to 100 earlier
ones, or on the same matches if there are no others.
"""

import sys
from dataclasses import replace
from pathlib import Path

from bare import bare_table

from pitchmamba import load, load_run
from pitchmamba.pipeline.scoring.baselines import Baselines, fit_baselines
from pitchmamba.pipeline.scoring.sheet import MODEL, score_matches, summarise

FIGURES = {
    "type": ("nll", "ece"),
    "next_type": ("nll", "ece"),
    "receiver": ("nll", "top1", "ece", "conformal_90"),
    "receiver_on_frames": ("top1", "ece"),
    "pass_end": ("distance_m", "conformal_90"),
    "xg": ("nll",),
}

if __name__ == "__main__":
    shipped = load_run("pretrained")
    for name in sys.argv[1:]:
        data = load(name)
        scored, earlier = (
            data.subset(data.entries[-20:]),
            data.subset(data.entries[-120:-20] or data.entries),
        )
        run = replace(
            shipped, baselines=fit_baselines(shipped.featuriser, map(shipped.batch, earlier))
        )
        for form, matches in (("raw", scored), ("bare", load(bare_table(scored)))):
            print(f"{Path(name).name}, {form}, {len(matches)} matches")
            tasks = summarise(score_matches(run, matches, [Baselines(run)]))["tasks"]
            for task in (task for task in FIGURES if task in tasks):
                ours = tasks[task][MODEL]
                values = {key: each.get("mean") for key, each in ours.items()}
                values["ece"] = ours.get("calibration", {}).get("ece")
                values |= {
                    n: f["nll"]["mean"] for n, f in tasks[task].items() if task.endswith("type")
                }
                shown = (*FIGURES[task], "frequency", "Markov")
                print(
                    f"  {task:19}",
                    *(f"{key} {values[key]:.3f} " for key in shown if values.get(key)),
                )
