"""What a pass to each place on the pitch would be worth, whether or not a team-mate stands there."""

from typing import NamedTuple

import numpy as np
import torch

from pitchmamba.data import PitchMambaError, spadl
from pitchmamba.models.kernels.compiling import compiled
from pitchmamba.pipeline.features import messages
from pitchmamba.pipeline.features.batch import mapped
from pitchmamba.pipeline.features.outcomes import describe_outcome
from pitchmamba.pipeline.features.records import ACTION, NOBODY, Array, Graphs, Messages, records
from pitchmamba.pipeline.inference.answers import FirstAnswer
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.places import CELL_M, COLUMNS, ROWS
from pitchmamba.pipeline.inference.prospects import balance

_CENTRES = (np.indices((COLUMNS, ROWS)).reshape(2, -1).T + 0.5) * CELL_M


class Surface(NamedTuple):
    """Each is (35, 34), on the cells of ``location_grids``."""

    p_complete: Array
    value_if_complete: Array
    value_if_lost: Array
    expected_value: Array


def surface(answer: FirstAnswer, graphs: Graphs, row: int, cue: Messages) -> Surface:
    """For one row of the answer, whose action's messages are ``cue``. The pass is of its likeliest type."""
    run, featuriser, now = answer.run, answer.run.featuriser, cue.openings[0]
    if run.network.chances is None:
        raise PitchMambaError(f"{run.name}: has no heads for a value surface. Train it again.")
    kinds = featuriser.actions.ids(featuriser.actions.passes)
    kind = kinds[int(answer.type[row, kinds].argmax())]
    passes = records(
        ACTION,
        len(_CENTRES),
        x=now["x"],
        y=now["y"],
        end_x=_CENTRES[:, 0],
        end_y=_CENTRES[:, 1],
        type=kind,
        bodypart=np.argmax(run.baselines["bodypart"][kind]),
        result=spadl.SUCCESS,
        recipient=NOBODY,
    )
    endings, view = np.zeros(len(passes), graphs.endings.dtype), cue.views[slice(*cue.view_offsets)]
    _describe(passes, messages.frame_of(cue), view, graphs.notes["offside_x"][row], endings)
    seen = answer.seen._replace(allowances=answer.seen.allowances[row : row + 1])
    features = torch.from_numpy(featuriser.columns("landing", endings)).to(run.device)
    landing = run.network.landing(answer.opening.state[row : row + 1], seen, features)
    pairs = zip(("xpass", "value_after", "value_after"), landing, strict=True)
    complete, *values = (array(answer.calibration.apply(*pair).sigmoid()) for pair in pairs)
    p, (won, lost) = complete[:, 0], map(balance, values)
    return mapped(
        lambda cells: cells.reshape(COLUMNS, ROWS), Surface(p, won, lost, lost + p * (won - lost))
    )


@compiled
def _describe(passes: Array, frame: Array, view: Array, line: float, out: Array) -> None:
    for i in range(len(passes)):
        describe_outcome(passes[i], frame, view, line, out[i])
