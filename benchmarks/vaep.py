"""The value heads against socceraction's VAEP features with boosted trees, on the same clean inputs.

    python benchmarks/vaep.py RUN

"After" is VAEP's own moment, when the action has ended: its result and end are as known then.
"Before" is when it begins, so the trees lose the action's own type and outcome too.
"""

import sys
import warnings

import lightgbm
import numpy as np
import pandas as pd
from socceraction import spadl
from socceraction.vaep import features as vaep
from socceraction.vaep.base import xfns_default

from pitchmamba.data import Dataset, Match
from pitchmamba.pipeline import Run, load_run, predict
from pitchmamba.pipeline.scoring.metrics import estimate, roc_auc

# Products of type and result add 414 columns that trees can form themselves.
FEATURES = [f for f in xfns_default if f is not vaep.actiontype_result_onehot]
OPENING = ("period_id", "time_seconds", "start_")


def inputs(match: Match) -> pd.DataFrame:
    table = match.actions.drop("original_event_id", "player_id", "recipient_id", "receiver_id")
    table, home = table.to_pandas().assign(game_id=0), match.info.home_team_id
    known = table.assign(
        result_id=table.known_result_id.fillna(-1), end_x=table.known_end_x, end_y=table.known_end_y
    )
    # socceraction turns the states itself, from its own direction of play.
    settled, known = (add_names(spadl.play_left_to_right(t, home)) for t in (table, known))
    states = [known, *vaep.gamestates(settled, 3)[1:]]
    states = vaep.play_left_to_right(states, home)
    return pd.concat([function(states) for function in FEATURES], axis=1).astype(np.float32)


def add_names(table: pd.DataFrame) -> pd.DataFrame:
    names = {
        "type": spadl.config.actiontypes,
        "result": spadl.config.results,
        "bodypart": spadl.config.bodyparts,
    }
    return table.assign(
        **{
            f"{kind}_name": table[f"{kind}_id"].map(dict(enumerate(words))).fillna("unknown")
            for kind, words in names.items()
        }
    )


def examples(run: Run, matches: Dataset) -> tuple[pd.DataFrame, np.ndarray]:
    pairs = [(inputs(match), run.featuriser.prepare(match).labels["value"]) for match in matches]
    return pd.concat([x for x, _ in pairs]), np.concatenate([y for _, y in pairs])


def main(folder: str) -> None:
    warnings.simplefilter("ignore")
    run = load_run(folder)
    parts = [run.split.select(run.data_or(None), part) for part in ("train", "validation", "test")]
    (x, y), (val_x, val_y), (test_x, test_y) = (examples(run, part) for part in parts)
    table = predict(run, parts[2])
    match = table["game_id"].rank("dense").to_numpy()
    own = [c for c in x if c.endswith("_a0") and not c.startswith(OPENING)]
    print("moment  target   Brier, ours  trees     ours minus trees (95%)     AUC, ours  trees")
    for moment, suffix, columns in (
        ("after", "_after", list(x)),
        ("before", "", [c for c in x if c not in own]),
    ):
        for i, target in enumerate(("score", "concede")):
            data = lightgbm.Dataset(x[columns].to_numpy(), y[:, i])
            settings = {
                "objective": "binary",
                "learning_rate": 0.05,
                "num_leaves": 15,
                "min_data_in_leaf": 100,
                "lambda_l2": 10,
                "feature_fraction": 0.5,
                "verbosity": -1,
            }
            stop = lightgbm.early_stopping(30, verbose=False)
            trees = lightgbm.train(
                settings,
                data,
                1000,
                [data.create_valid(val_x[columns].to_numpy(), val_y[:, i])],
                callbacks=[stop],
            )
            chances = (
                table[f"p_{target}{suffix}"].to_numpy(),
                trees.predict(test_x[columns].to_numpy()),
            )
            ours, theirs = ((p - test_y[:, i]) ** 2 for p in chances)
            gap = estimate(np.bincount(match, ours - theirs), np.bincount(match))
            areas = "  ".join(f"{roc_auc(p, test_y[:, i] > 0):.4f}" for p in chances)
            print(
                f"{moment:7} {target:8} {ours.mean():.6f}     {theirs.mean():.6f}  "
                f"{gap['low']:+.6f} to {gap['high']:+.6f}     {areas}"
            )


if __name__ == "__main__":
    main(sys.argv[1])
