"""What is scored, and the model's forecast for each task."""

from typing import NamedTuple

import numpy as np

from pitchmamba.pipeline.features.heads import CLASS, NUMBER, PLACE, YES_NO
from pitchmamba.pipeline.features.records import Array
from pitchmamba.pipeline.inference.answers import FirstAnswer, SecondAnswer
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.scoring.rows import either, padded

#: By task: the chance of each class, a point, or a number in a column of its own.
Forecast = dict[str, Array]
GAP = "gap"


class Task(NamedTuple):
    title: str
    kind: str
    #: Where a prediction table holds it: a column, a pair of them, or how its classes' columns begin.
    columns: str = ""

    @property
    def main(self) -> str:
        """The one figure by which forecasters and slices are compared."""
        return {PLACE: "distance_m", GAP: "cell_nll", NUMBER: "squared_error"}.get(self.kind, "nll")


TASKS = {
    "type": Task("Action type", CLASS, "p_type_"),
    "receiver": Task("Receiver of a completed pass or cross", CLASS),
    "receiver_on_frames": Task("Receiver, where positions are observed", CLASS),
    "pass_end": Task("End of a pass or cross", PLACE, "pass_end_x pass_end_y"),
    "next_type": Task("Next action's type", CLASS, "next_p_type_"),
    "result": Task("Result", CLASS),
    "end": Task("End of any action", PLACE, "pred_end_x pred_end_y"),
    "next_start": Task("Next action's start", PLACE, "next_start_x next_start_y"),
    "next_gap": Task("Time to the next action", GAP),
    "xg": Task("xG: a shot's chance of a goal", YES_NO, "xg"),
    "xpass": Task("xPass: a pass or cross's chance of completion", YES_NO, "xpass"),
    "pass_value": Task(
        "Scoring within ten actions, once a pass is completed", YES_NO, "p_score_after"
    ),
    "score": Task("Scoring within ten actions", YES_NO, "p_score"),
    "concede": Task("Conceding within ten actions", YES_NO, "p_concede"),
}
HEADLINE = "type", "receiver", "pass_end", "next_type"


def tasks_of(run: Run) -> dict[str, Task]:
    """With the run's own targets."""
    starts = {NUMBER: "pred_{}", YES_NO: "p_{}", CLASS: "p_{}_"}
    return TASKS | {
        head.name: Task(
            head.name.replace("_", " ", 1).capitalize(),
            head.kind,
            starts[head.kind].format(head.name),
        )
        for head in run.featuriser.declared.targets
    }


def class_forecast(first: FirstAnswer, second: SecondAnswer) -> Forecast:
    score, concede = array(first.value).T
    own, tasks = first.targets | second.targets, tasks_of(first.run)
    return {
        "type": array(first.type),
        "receiver": padded(array(first.pass_receiver)),
        "result": array(first.result),
        "next_type": array(second.type),
        "score": either(score),
        "concede": either(concede),
        "pass_value": either(array(second.value[:, 0])),
        **{
            n: either(np.nan_to_num(v))
            for n, v in second.given_the_choice.items()
            if first.run.config.model.chances
        },
        **{
            n: either(array(v[:, 0])) if tasks[n].kind == YES_NO else array(v)
            for n, v in own.items()
        },
    }


def point_forecast(first: FirstAnswer, second: SecondAnswer) -> Forecast:
    return {
        "pass_end": first.pass_end.point(),
        "end": first.end.point(),
        "next_start": second.rough.start.point(),
    }
