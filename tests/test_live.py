"""The live predictor equals the batch, and survives bad messages."""

import contextlib
import dataclasses
import functools
import io
import itertools
import json
import shutil
import signal
import subprocess
import sys
import types

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLES, assert_same_forecasts, live_table

from pitchmamba.data import Dataset, PitchMambaError, load, spadl
from pitchmamba.data.tracking.tracks import read_tracks
from pitchmamba.pipeline import Live, predict, replay
from pitchmamba.pipeline.live.follow import Follower, follow
from pitchmamba.pipeline.live.serve import serve


@pytest.fixture(scope="module")
def run(shipped):
    return shipped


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


def numbers(answers):
    """Of answers to the same messages, in a form to compare."""
    rows = [
        [
            v / (100 if k.endswith(("_x", "_y", "_s")) else 1)
            for k, v in answer.items()
            if type(v) is float
        ]
        + [candidate["p_pass"] for candidate in answer.get("candidates", ())]
        for answer in answers
        if answer
    ]
    return np.concatenate(rows)


def assert_same_answers(one, other):
    np.testing.assert_allclose(numbers(one), numbers(other), atol=1e-4, rtol=0)


def test_matches_interleave_and_carry_on_from_a_saved_state(run, league, tmp_path):
    one, other = (list(itertools.islice(replay(match), 100)) for match in league)
    live, answers = Live(run), []
    for number, (ours, theirs) in enumerate(zip(one, other, strict=True)):
        answers.append(live.send(ours))
        live.send(theirs)
        if number % 29 == 20:  # after a frame, a beginning and an end
            live.save(tmp_path / "state")
            live = Live(run).restore(tmp_path / "state")
    assert_same_answers(answers, map(Live(run).send, one))


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_service_carries_on_and_answers_its_last_message_again(
    run, league, tmp_path, sent
):
    messages, state = list(itertools.islice(replay(league[0]), 61)), tmp_path / "state"
    command = [
        sys.executable,
        "-m",
        "pitchmamba.pipeline.cli",
        "live",
        run.folder,
        "--anyway",
        "--state",
        state,
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as service:
        for message in messages[:30]:
            service.stdin.write(json.dumps(message).encode() + b"\n")
            service.stdin.flush()
            service.stdout.readline()
        with pytest.raises(PitchMambaError, match="locked"):
            Live(run, state)
        service.send_signal(sent)
        assert service.wait(60) == (130 if sent == signal.SIGINT else -sent)
    assert messages[29]["message"] == "begin"
    assert_same_answers(
        map(Live(run, state).send, messages[29:]), [*map(Live(run).send, messages)][29:]
    )


def test_a_state_that_cannot_be_kept_is_refused_at_the_start(run, folders, tmp_path):
    before = (table := folders["spadl"] / "actions.csv").read_bytes()
    for path in (tmp_path / "no" / "folder", table):
        with pytest.raises(PitchMambaError, match="cannot hold the live state"):
            Live(run, path)
    assert table.read_bytes() == before


BAD = {
    "2 is repeated": {"action_id": 2},
    "is before action": {"time_seconds": 0.1},
    "start_x: found 120": {"start_x": 120, "player_id": "new"},
    "start_y: found nothing": {"start_y": None},
    "time_seconds: found nan": {"time_seconds": float("nan")},
    "team_id: found 77": {"team_id": 77},
    "result_name: found lucky": {"previous": {"result_name": "lucky"}, "player_id": "new"},
    "'type': no such field": {"previous": {"type": "pass"}},
    "type_name: found nothing": {"message": "end"},
    "has already begun": {"message": "match"},
    "message: found": {"message": ["begin"]},
    "player_out": {"message": "change", "player_out": "nobody"},
    "positions": {"message": "frame", "positions": "all"},
    "no action 5 to delete": {"message": "delete"},
    "has not come": {"message": "correct"},
    "player_id: found": {"player_id": functools.reduce(lambda inner, _: [inner], range(2000), [])},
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


def test_numpys_numbers_are_numbers_and_a_repeated_change_is_refused(run, season):
    messages, live = list(replay(season[0])), Live(run)
    as_numpy = {int: np.int64, float: np.float64}
    given = [{k: as_numpy.get(type(v), lambda v: v)(v) for k, v in m.items()} for m in messages[:9]]
    assert json.dumps([*map(live.send, given)]) == json.dumps([*map(Live(run).send, messages[:9])])
    change = next(m for m in messages if m["message"] == "change") | {"action_id": None}
    live.send(change)
    with pytest.raises(PitchMambaError, match="repeated"):
        live.send(change)


ACTIONS, CALM = 26, 20


@pytest.fixture(scope="module")
def short(league):
    """A match's first actions, with named frames."""
    return without(league[0], range(ACTIONS, 10_000))


def without(match, actions):
    kept = ~pl.col("action_id").is_in(list(actions))
    renumbered = pl.col("action_id").replace_strict(
        {old: new for new, old in enumerate(match.actions.filter(kept)["action_id"])}
    )
    tables = {n: getattr(match, n).filter(kept) for n in ("actions", "positions")}
    tables = {n: t.with_columns(renumbered.cast(pl.Int32)) for n, t in tables.items()}
    return dataclasses.replace(match, changes=match.changes.clear(), **tables)


def assert_as_the_batch(run, answers, match):
    """The answers once the feed is calm again."""
    late = [answer for answer in answers if answer and answer["action_id"] >= CALM]
    table = predict(run, Dataset.of(match)).filter(pl.col("action_id") >= CALM)
    live = live_table(types.SimpleNamespace(send=lambda answer: answer), late)
    assert_same_forecasts(live.select(c for c in table.columns if c in live.columns), table)


def sent(live, messages):
    for message in messages:
        with contextlib.suppress(PitchMambaError):
            yield live.send(message)


@given(st.data())
def test_a_feed_that_drops_repeats_reorders_and_damages_messages(run, short, data):
    """A lost or refused message costs its own action, and late ones are taken in."""
    messages = list(replay(short))
    calm = next(i for i, m in enumerate(messages) if m.get("action_id") == CALM)
    rough, lost = messages[:calm], set()
    damage = st.sampled_from([None, {"action_id": "?"}, {"start_x": -5, "type_name": "kick"}])
    halves = [i for i, m in enumerate(rough) if m["message"] in ("begin", "end")]
    for at in sorted(data.draw(st.sets(st.sampled_from(halves), max_size=3)), reverse=True):
        lost.add(rough[at]["action_id"])
        rough[at : at + 1] = [rough[at] | harm] if (harm := data.draw(damage)) else []
    for _ in range(data.draw(st.integers(0, 6))):
        at, later = data.draw(st.integers(0, len(rough) - 1)), data.draw(st.integers(1, 25))
        rough.insert(at + later, rough[at] if data.draw(st.booleans()) else rough.pop(at))
    assert_as_the_batch(run, sent(Live(run), rough + messages[calm:]), without(short, lost))


@pytest.mark.parametrize(
    "wrong", [{"time_seconds": 3000}, {"time_seconds": 0.5}, {"period_id": 4}, {"action_id": 10**9}]
)
def test_a_wrong_clock_or_id_costs_its_own_action(run, short, wrong):
    messages = [
        m | wrong if (m["message"], m.get("action_id")) == ("begin", 9) else m
        for m in replay(short)
    ]
    answers = [a for a in sent(Live(run), messages) if a and a["action_id"] < ACTIONS]
    assert_as_the_batch(run, answers, without(short, [9]))


@pytest.mark.parametrize("as_previous", [False, True])
def test_corrected_retyped_and_deleted_actions(run, short, as_previous):
    messages, game = list(replay(short)), {"game_id": int(short.info.game_id)}
    retyped = {"type_name": "shot", "result_name": "success"}
    calm = next(i for i, m in enumerate(messages) if m.get("action_id") == CALM)
    corrections = [
        {"message": "delete", "action_id": 3},
        {"message": "correct", "action_id": 17, "start_x": 9},
    ]
    if as_previous:
        messages[calm + 1] |= {"previous": retyped}
    else:
        corrections.append({"message": "correct", "action_id": CALM - 1, **retyped})
    messages[calm:calm] = [game | correction for correction in corrections]
    shot = pl.col("action_id") == CALM - 1
    actions = short.actions.with_columns(
        pl.when(shot).then(1).otherwise(pl.col("result_id", "known_result_id")).name.keep(),
        type_id=pl.when(shot).then(spadl.TYPES.index("shot")).otherwise("type_id"),
        start_x=pl.when(action_id=17).then(9).otherwise("start_x"),
    )
    corrected = without(dataclasses.replace(short, actions=actions), [3])
    assert_as_the_batch(run, map(Live(run).send, messages), corrected)


def test_a_lost_change_or_team_sheet_blocks_nothing(run, season):
    messages = [m for m in replay(season[0]) if m["message"] not in ("match", "change")]
    table = live_table(Live(run), messages)
    assert table.height == season.infos[0].actions
    assert table["candidates"].list.len().max() == table["candidates"].list.len()[-1] == 10


def test_json_lines(run, season, tmp_path):
    lines = [
        json.dumps(message).encode() + b"\r\n" for message in itertools.islice(replay(season[0]), 4)
    ]
    out = io.BytesIO()
    assert (
        serve(
            run.folder,
            io.BytesIO(
                lines[0]
                + b"[" * 1000
                + b"]" * 1000
                + b"\n{oops\n\n"
                + b"x" * 2**21
                + b"\n"
                + lines[1]
            ),
            out,
            tmp_path / "state",
        )
        == 3
    )
    assert serve(run.folder, io.BytesIO(lines[2]), out, tmp_path / "state") == 0
    replies = [json.loads(line) for line in out.getvalue().splitlines()]
    assert [next(iter(reply)) for reply in replies] == [
        "ok",
        "error",
        "error",
        "error",
        "game_id",
        "game_id",
    ]
    assert 0 < replies[-1]["next_p_same_team"] < 1


def test_raw_tracking_is_turned_and_given_velocities(run, folders):
    """In the second half, in which the home team plays to the left."""
    dataset = load(folders["tracking"])
    match, tracks = dataset[0], read_tracks(dataset.entries[0].source.tracking)
    teams = match.info.home_team_id, match.info.away_team_id
    people = [{}, *({"team_id": teams[p.away], "player_id": p.player_id} for p in tracks.people)]
    frames, live, answers = (
        iter(zip(tracks.period, tracks.seconds, tracks.places, strict=True)),
        Live(run),
        [],
    )
    now = (0, 0)
    for message in (m for m in replay(match) if m["message"] != "frame"):
        if message["message"] == "begin":
            message["touch_seconds"] = match.actions["touch_seconds"][message["action_id"]]
            while now < (message["period_id"], message["touch_seconds"]):
                *clock, places = next(frames)
                now = tuple(clock)
                seen = [
                    who | {"x": x, "y": y}
                    for who, (x, y) in zip(people, places, strict=True)
                    if x == x
                ]
                frame = {
                    "message": "frame",
                    "period_id": now[0],
                    "time_seconds": now[1],
                    "positions": seen,
                }
                live.send(frame | {"game_id": message["game_id"]})
        answers.append(live.send(message))
    table = predict(run, dataset)
    got = live_table(types.SimpleNamespace(send=lambda answer: answer), answers)
    assert table["has_positions"].mean() > 0.9
    assert_same_forecasts(
        got.select(c for c in table.columns if c in got.columns), table, atol=2e-3
    )


def test_a_360_frame_that_faces_the_other_way_is_turned(run, folders):
    messages = list(itertools.islice(replay(first_match(folders["statsbomb"])[0]), 40))
    turned = json.loads(json.dumps(messages))
    for frame in [m for m in turned if m["message"] == "frame"][2:]:
        actor = next(thing for thing in frame["positions"] if thing["actor"])
        actor["x"] += 0.5  # on the very spot, it would be the frame of an opponent in a duel
    straight = json.loads(json.dumps(turned))
    for frame in [m for m in turned if m["message"] == "frame"][2:]:
        for thing in frame["positions"] + frame["visible_area"]:
            thing["x"], thing["y"] = 105 - thing["x"], 68 - thing["y"]
    assert_same_answers(map(Live(run).send, turned), map(Live(run).send, straight))


def test_following_a_file_that_grows_is_cut_short_and_is_corrected(
    run, folders, tmp_path, monkeypatch
):
    folder = shutil.copytree(folders["statsbomb"], tmp_path / "data")
    file = folder / "events" / "20000.json"
    events = json.loads(file.read_text())
    texts = [json.dumps(events[:20]), json.dumps(events[:40])[:-30], json.dumps(events[:40])]
    texts.append(json.dumps(events[:30] + events[31:60]))

    def rewrite(_):
        file.write_text(texts.pop(0))

    file.write_text("")
    monkeypatch.setattr("time.sleep", rewrite)
    latest = {}
    with pytest.raises(IndexError):
        for answer in follow(Live(run), file):
            latest[answer["action_id"], "candidates" not in answer] = answer
    table, got = (
        predict(run, file),
        live_table(types.SimpleNamespace(send=latest.get), sorted(latest)),
    )
    assert_same_forecasts(got.select(c for c in table.columns if c in got.columns), table)


def test_a_follower_that_restarts_answers_only_what_is_new(run, league, tmp_path):
    def begun(actions):
        with contextlib.closing(Live(run, tmp_path / "state")) as live:
            answers = Follower(live).answers(without(league[0], range(actions, 10_000)))
            return [answer["action_id"] for answer in answers if "candidates" in answer]

    assert (begun(3), begun(5)) == ([0, 1, 2], [3, 4])
