"""The predicted columns of each question, shared by the table and the live predictor."""

import numpy as np
from torch import Tensor

from pitchmamba.data import spadl
from pitchmamba.models.inputs import CANDIDATE, KEPT, LOST, PERSON, UNSEEN
from pitchmamba.pipeline.features.batch import people_of
from pitchmamba.pipeline.features.heads import NUMBER
from pitchmamba.pipeline.features.labels import GAP_EDGES_S
from pitchmamba.pipeline.features.records import NOBODY, Array, Graphs
from pitchmamba.pipeline.inference.answers import FirstAnswer, SecondAnswer
from pitchmamba.pipeline.run.calibration import prediction_sets

Columns = dict[str, Array]


def array(values: Tensor) -> Array:
    return values.detach().cpu().numpy()


def opening_columns(answer: FirstAnswer, graphs: Graphs) -> Columns:
    """``pred_type`` is a type's id."""
    types, receiver = array(answer.type), array(answer.joint.sum(1))
    columns = dict(
        zip(
            (f"p_type_{name}" for name in answer.run.featuriser.actions.types), types.T, strict=True
        )
    )
    columns["pred_type"] = types.argmax(1)
    columns["pred_end_x"], columns["pred_end_y"] = answer.end.point().T
    columns["pass_end_x"], columns["pass_end_y"] = answer.pass_end.point().T
    columns["p_keep"], columns["p_lost"], columns["p_unseen"] = receiver[:, [KEPT, LOST, UNSEEN]].T
    columns["p_success"] = array(answer.result[:, spadl.SUCCESS])
    columns["p_score"], columns["p_concede"] = array(answer.value).T
    columns["possession_id"] = graphs.notes["possession"]
    return columns | _target_columns(answer)


def candidate_columns(answer: FirstAnswer, graphs: Graphs, level: float | None) -> Columns:
    """Each is (frames, most candidates). ``player_id`` is a row of the match's players."""
    p_pass = array(answer.pass_receiver)
    spots = graphs.spots[:, 1 : 1 + p_pass.shape[1]]
    columns = {"player_id": spots["player"], "x": spots["x"], "y": spots["y"]}
    columns |= {"p": array(answer.joint[..., CANDIDATE:].sum(1)), "p_pass": p_pass}
    if level is not None:
        columns["in_set"] = prediction_sets(p_pass, answer.calibration.threshold("receiver", level))
    return columns


def ending_columns(answer: SecondAnswer, graphs: Graphs) -> Columns:
    """``next_player_id`` is a row of the match's players."""
    names = (f"next_p_type_{name}" for name in answer.run.featuriser.actions.types)
    columns = dict(zip(names, array(answer.type).T, strict=True))
    columns["next_p_same_team"] = array(answer.side[:, 0])
    players = people_of(graphs)["player"]
    likeliest = np.where(players != NOBODY, array(answer.actor[:, PERSON:]), -1).argmax(1)
    columns["next_player_id"] = players[np.arange(len(players)), likeliest]
    columns["next_start_x"], columns["next_start_y"] = answer.rough.start.point().T
    columns["next_gap_s"] = gap_quantile(array(answer.rough.gap), 0.5).astype(np.float32)
    columns["p_score_after"], columns["p_concede_after"] = array(answer.value).T
    return columns | answer.given_the_choice | _target_columns(answer)


def _target_columns(answer: FirstAnswer | SecondAnswer) -> Columns:
    columns, values = Columns(), answer.targets
    for head in (head for head in answer.run.featuriser.declared.targets if head.name in values):
        name = f"{'pred' if head.kind == NUMBER else 'p'}_{head.name}"
        names = [f"{name}_{each}" for each in head.classes] or [name]
        columns |= zip(names, array(values[head.name]).T, strict=True)
    return columns


def gap_quantile(chances: Array, share: float) -> Array:
    """The gap below which this share of the mass lies, taking it as even within each bin."""
    below = chances.cumsum(1) - chances
    # Not a matrix product, which would wake numpy's own threads to fight torch's.
    return (((share - below) / (chances + 1e-12)).clip(0, 1) * np.diff(GAP_EDGES_S)).sum(1)
