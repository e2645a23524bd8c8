"""The live predictor equals the batch, and survives bad messages."""

import io
import itertools
import json

import pytest
from support import SAMPLES, assert_same_forecasts, live_table

from pitchmamba.data import PitchMambaError, load
from pitchmamba.pipeline import Live, predict, replay
from pitchmamba.pipeline.live.serve import serve


def first_match(data):
    dataset = load(data)
    return dataset.subset(dataset.entries[:1])


@pytest.mark.parametrize("layout", ["wyscout", "statsbomb", "spadl", "tracking"])
def test_live_equals_batch(run, folders, layout):
    dataset = first_match(folders[layout])
    table, live = predict(run, dataset), live_table(Live(run), replay(dataset[0]))
    assert_same_forecasts(live.select(c for c in table.columns if c in live.columns), table)
    for column in ("pred_type", "possession_id"):
        assert live[column].to_list() == table[column].to_list()


def test_live_equals_batch_on_a_real_feed_with_derived_rows(run):
    dataset = load(SAMPLES / "wyscout_events_v2.json")
    messages = itertools.takewhile(lambda m: m.get("action_id") != 300, replay(dataset[0]))
    live, table = live_table(Live(run), messages), predict(run, dataset)[:300]
    assert_same_forecasts(live.select(c for c in table.columns if c in live.columns), table)


def test_plain_spadl_rows_need_no_corrections(run, folders):
    """A feed may send each outcome whole. What the next action decides is still held back."""
    dataset = first_match(folders["spadl"])
    table = predict(run, dataset)
    messages = [{k: v for k, v in m.items() if k != "previous"} for m in replay(dataset[0])]
    for message in (m for m in messages if m["message"] == "end"):
        message |= table.select("result_name", "end_x", "end_y").row(
            message["action_id"], named=True
        )
    live = live_table(Live(run), messages)
    assert_same_forecasts(live.select(c for c in table.columns if c in live.columns), table)


def test_matches_interleave_and_state_is_saved_at_a_constant_size(run, league, tmp_path):
    one, other = (list(itertools.islice(replay(match), 150)) for match in league)
    expected, live, answers, sizes = [*map(Live(run).send, one)], Live(run), [], []
    for number, (ours, theirs) in enumerate(zip(one, other, strict=True)):
        answers.append(live.send(ours))
        live.send(theirs)
        if number % 29 == 20:  # after a frame, a beginning and an end
            live.save(tmp_path / "state")
            live = Live(run).restore(tmp_path / "state")
            sizes.append((tmp_path / "state").stat().st_size)
    assert answers == expected
    assert max(sizes) < 1.1 * min(sizes)


BAD = {
    "repeated or late": {"action_id": 2},
    "is before action": {"time_seconds": 0.1},
    "start_x: found 120": {"start_x": 120, "player_id": "new"},
    "start_y: found nothing": {"start_y": None},
    "time_seconds: found nan": {"time_seconds": float("nan")},
    "team_id: found 77": {"team_id": 77},
    "result_name: found lucky": {"previous": {"result_name": "lucky"}, "player_id": "new"},
    "not under way": {"message": "end"},
    "needs a match message": {"game_id": 5},
    "has already begun": {"message": "match"},
    "message: found": {"message": ["begin"]},
    "player_out": {"message": "change", "player_out": "nobody"},
    "positions": {"message": "frame", "positions": "all"},
}


def test_a_bad_message_is_named_and_changes_nothing(run, season):
    messages, live = list(itertools.islice(replay(season[0]), 21)), Live(run)
    answers = [live.send(message) for message in messages[:11]]
    for cause, change in BAD.items():
        with pytest.raises(PitchMambaError, match=cause):
            live.send(messages[11] | change)
    assert answers + [live.send(message) for message in messages[11:]] == [
        *map(Live(run).send, messages)
    ]


def test_json_lines(run, season, tmp_path):
    lines = [
        json.dumps(message).encode() + b"\r\n" for message in itertools.islice(replay(season[0]), 4)
    ]
    out = io.BytesIO()
    assert (
        serve(
            run.folder,
            io.BytesIO(lines[0] + b"{oops\n\n" + b"x" * 2**21 + b"\n" + lines[1]),
            out,
            tmp_path / "state",
        )
        == 2
    )
    assert serve(run.folder, io.BytesIO(lines[2]), out, tmp_path / "state") == 0
    replies = [json.loads(line) for line in out.getvalue().splitlines()]
    assert [next(iter(reply)) for reply in replies] == [
        "ok",
        "error",
        "error",
        "game_id",
        "game_id",
    ]
    assert 0 < replies[-1]["next_p_same_team"] < 1
