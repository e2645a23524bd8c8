"""LightGBM's settings and objectives for each kind of task."""

from typing import Any, NamedTuple

import numpy as np

from pitchmamba.pipeline.features.records import Array

#: Boosters in turn, each with the classes that it decides among the rows that are left.
Chain = list[tuple[list[int], Any]]

_SETTINGS = {
    "learning_rate": 0.09,
    "num_leaves": 63,
    "min_data_in_leaf": 40,
    "lambda_l2": 100,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "bin_construct_sample_cnt": 30_000,
    "force_col_wise": True,
    "feature_pre_filter": False,
    "verbosity": -1,
    "seed": 0,
}
_ROUNDS, _PATIENCE = 600, 10
#: A class with fewer examples than this has no booster of its own.
_FEW = 1000
_UNSEEN_CHANCE = 1e-6


class Examples(NamedTuple):
    inputs: Array
    labels: Array
    #: For a choice among candidates: how many rows each choice has.
    sizes: Array


def fit(task: str, train: Examples, validation: Examples, threads: int) -> Chain:
    import lightgbm

    settings = _SETTINGS | {"num_threads": threads}

    def boost(
        own: dict[str, Any], fitted: Examples = train, tried: Examples = validation, **more: Any
    ) -> Any:
        # Each gets data sets of its own: training on one's ``subset`` has corrupted LightGBM's memory.
        data = lightgbm.Dataset(fitted.inputs, fitted.labels)
        held_out = data.create_valid(tried.inputs, tried.labels) if len(tried.labels) else None
        stop: list[Any] = [lightgbm.early_stopping(_PATIENCE, verbose=False)] * bool(held_out)
        rounds = _ROUNDS if held_out else 3 * _PATIENCE
        return lightgbm.train(
            settings | own, data, rounds, [held_out] if held_out else None, callbacks=stop, **more
        )

    if task.startswith("pass_end"):
        return [([], boost({"objective": "fair", "fair_c": 5, "metric": "l1"}))]
    if task == "receiver":

        def objective(scores: Array, data: Any) -> tuple[Array, Array]:
            chances = softmax(scores, train.sizes)
            return chances - train.labels, chances * (1 - chances) + 1e-6

        def nll(scores: Array, data: Any) -> tuple[str, float, bool]:
            return (
                "nll",
                -np.log(softmax(scores, validation.sizes)[validation.labels]).mean(),
                False,
            )

        return [
            ([], boost({"objective": objective, "metric": "None", "max_delta_step": 3}, feval=nll))
        ]

    # One softmax would grow a tree for every class on every row. Here the commonest class is told
    # from the rest, then the next among those, and so on.
    counts, chain = np.bincount(train.labels), []
    left = [int(kind) for kind in np.argsort(-counts, kind="stable") if counts[kind]]
    while len(left) > 1:
        alone = counts[left[0]] >= _FEW or len(left) == 2
        parts = []
        for inputs, labels, sizes in (train, validation):
            rows = np.flatnonzero(np.isin(labels, left))
            truth = labels[rows] == left[0] if alone else (labels[rows, None] == left).argmax(1)
            parts.append(
                Examples(inputs[rows] if len(rows) < len(labels) else inputs, truth, sizes)
            )
        own = (
            {"objective": "binary"}
            if alone
            else {"objective": "multiclass", "num_class": len(left)}
        )
        booster = boost(own | {"max_delta_step": 3, "lambda_l2": 30, "num_leaves": 31}, *parts)
        chain.append((left[:1] if alone else left, booster))
        left = left[1:] if alone else []
    return chain + [(left, None)] * len(left)


def scores(chain: Chain, inputs: Array) -> Array:
    return chain[0][1].predict(inputs, num_threads=1)


def chances(chain: Chain, inputs: Array, classes: int) -> Array:
    result, left = np.zeros((len(inputs), classes), np.float32), np.ones((len(inputs), 1))
    for decided, booster in chain:
        shares = booster.predict(inputs, num_threads=1).reshape(len(inputs), -1) if booster else 1
        result[:, decided], left = left * shares, left * (1 - shares)
    return np.where(result > 0, result, _UNSEEN_CHANCE)


def softmax(scores: Array, sizes: Array) -> Array:
    weights = np.exp(scores.clip(-30, 30))
    return weights / np.repeat(np.add.reduceat(weights, np.cumsum(sizes) - sizes), sizes)


def as_text(chain: Chain) -> list[tuple[list[int], str | None]]:
    return [(decided, booster and booster.model_to_string()) for decided, booster in chain]


def from_text(chain: list[tuple[list[int], str | None]]) -> Chain:
    import lightgbm

    return [(decided, text and lightgbm.Booster(model_str=text)) for decided, text in chain]
