"""The Wyscout reader, the cache and the downloads."""

import http.server
import io
import json
import shutil
import threading
import warnings
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import edited

from pitchmamba.data import PitchMambaError, cache, downloads, load, spadl
from pitchmamba.data.build import build_match
from pitchmamba.data.match import MatchInfo
from pitchmamba.data.providers.wyscout import WyscoutFeed
from pitchmamba.data.sources import find_sources

EVENTS, MATCHES = "events_Simulated.json", "matches_Simulated.json"


def by_socceraction(feed):
    from socceraction.data.wyscout.loader import _convert_events
    from socceraction.spadl import play_left_to_right, wyscout

    raw = pd.DataFrame(json.loads(feed.events)).assign(eventName="", subEventName="")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        home = int(feed.info.home_team_id)
        actions = play_left_to_right(wyscout.convert_to_actions(_convert_events(raw), home), home)
    return actions[actions.original_event_id.notna() & (actions.period_id < 5)]


def assert_agrees_with_socceraction(feed):
    ours, theirs = feed.convert().actions, by_socceraction(feed)
    assert ours["original_event_id"].cast(int).to_list() == theirs.original_event_id.tolist()
    assert ours["player_id"].cast(int).fill_null(0).to_list() == theirs.player_id.tolist()
    for column in (
        "period_id",
        "time_seconds",
        "type_id",
        "result_id",
        "bodypart_id",
        *spadl.PLACES,
    ):
        known = ours[column].is_not_null().to_numpy()
        assert known.mean() > 0.97
        np.testing.assert_allclose(ours[column].to_numpy()[known], theirs[column][known], atol=1e-6)


def test_vocabularies_are_socceractions():
    from socceraction.spadl import config

    assert [list(v) for v in (spadl.TYPES, spadl.RESULTS, spadl.BODYPARTS)] == [
        config.actiontypes,
        config.results,
        config.bodyparts,
    ]


def test_conversion_agrees_with_socceraction(folders):
    for feed in list(find_sources(folders["wyscout"])[0].feeds())[:3]:
        assert_agrees_with_socceraction(feed)


def test_a_real_tournament(real_data):
    folder = real_data("wyscout-world-cup")
    for feed in list(find_sources(folder)[0].feeds())[:16:3]:  # the knock-outs, with extra time
        assert_agrees_with_socceraction(feed)
    dataset = load(folder)
    final = dataset[-1]
    assert (len(dataset), final.info.title) == (64, "France v Croatia")
    assert (
        final.actions.filter(pl.col("type_id").is_in(spadl.SHOTS), result_id=spadl.SUCCESS).height
        == 5
    )
    assert final.actions.filter(result_id=spadl.OWNGOAL).height == 1
    assert "K. Mbappé" in final.players["name"]
    assert dataset.repairs["shoot-out action dropped"] > 0


def timeline(*clocks):
    rows = [
        (period, float(seconds), "1", player, 50.0, 30.0, 60.0, 30.0, 0, 1, 0)
        for period, seconds, player in clocks
    ]
    return pl.DataFrame(
        rows,
        [
            "period_id",
            "time_seconds",
            "team_id",
            "player_id",
            *spadl.PLACES,
            "type_id",
            "result_id",
            "bodypart_id",
        ],
        orient="row",
    )


@pytest.mark.parametrize(
    ("minute", "first_action"), [(20, 1), (45, 3), (46, 3), (60, 4), (70, 5), (100, 5)]
)
def test_when_a_substitution_applies(minute, first_action):
    """From second 60·m, from the second half, or as soon as the new player acts."""
    actions = timeline(
        (1, 1199, "a"), (1, 1200, "a"), (1, 2800, "a"), (2, 1, "a"), (2, 900, "a"), (2, 1450, "new")
    )
    players = pl.DataFrame(
        {"team_id": "1", "player_id": ["a", "old", "new"], "starter": [True, True, False]}
    )
    changes = pl.DataFrame({"minute": [minute], "player_out": "old", "player_in": "new"})
    match = build_match(MatchInfo("test", "1", "1", "2", "memory"), actions, players, changes)
    assert match.changes.rows() == [(first_action, "old", "new")]


def test_what_later_rows_decide_is_not_known_when_the_action_ends(season):
    actions = pl.concat(match.actions for match in season)
    assert actions.filter(result_id=spadl.OFFSIDE)["known_result_id"].unique().to_list() == [
        spadl.FAIL
    ]
    assert actions.filter(type_id=spadl.GOAL_KICK)["known_result_id"].unique().to_list() == [None]
    assert actions.filter(type_id=spadl.CLEARANCE)["known_end_x"].unique().to_list() == [None]
    assert actions["recipient_id"].count() == 0 < actions["receiver_id"].count()


def test_both_duels_before_a_ball_out_are_marked_as_derived(folders, tmp_path):
    def duels(events):
        first = events[5]
        other = next(e for e in events if e["teamId"] != first["teamId"])
        first.update(eventId=1, subEventId=11, tags=[])
        tackle = first | {"id": 1, "subEventId": 12, "tags": [{"id": 1601}, {"id": 1801}]}
        tackle |= {"teamId": other["teamId"], "playerId": other["playerId"]}
        events[6:6] = [tackle, tackle | {"id": 2, "eventId": 5, "subEventId": 50, "tags": []}]

    rows = load(edited(folders["wyscout"], tmp_path / "data", EVENTS, duels))[0].actions.filter(
        "derived"
    )
    assert rows.select("type_id", "known_result_id").rows() == [(0, None), (9, spadl.SUCCESS)]


def test_quirks_are_repaired_and_counted(folders, tmp_path):
    def quirks(events):
        events[3]["playerId"] = 0
        events[4]["positions"][0]["y"] = 101
        events[5].update(eventId=8, subEventId=80, positions=[{"x": 90, "y": 10}, {"x": 0, "y": 0}])
        events[6]["tags"].append({"id": 1701})
        events.append(events[7])

    def sheets(matches):
        for team in matches[0]["teamsData"].values():
            team["formation"]["substitutions"] = "null"
        matches.append(matches[0] | {"wyId": 1})

    folder = edited(
        edited(folders["wyscout"], tmp_path / "data", EVENTS, quirks),
        tmp_path / "data",
        MATCHES,
        sheets,
    )
    edited(
        folder,
        folder,
        "players.json",
        lambda players: players[0].update(shortName="Agu\\u00e9ro Ñ"),
    )
    dataset = load(folder)
    for cause in (
        "action by an unknown player",
        "coordinate outside the pitch clipped",
        "repeated event dropped",
        "listed match without events skipped",
    ):
        assert dataset.repairs[cause] == 1
    match = dataset[0]
    assert match.actions.filter(type_id=1, start_x=94.5)["end_x"].to_list() == [None]
    assert match.changes["player_in"].to_list() == [None]
    assert match.players["name"][0] == "Aguéro Ñ"


def test_a_changed_file_is_never_served_stale(folders, tmp_path, monkeypatch):
    folder = shutil.copytree(folders["wyscout"], tmp_path / "data")
    before = load(folder)[0].actions["time_seconds"][0]
    with monkeypatch.context() as patch:
        patch.setattr(WyscoutFeed, "convert", None)
        assert load(folder)[0].actions["time_seconds"][0] == before
    edited(folder, folder, EVENTS, lambda events: events[0].update(eventSec=0.25))
    assert load(folder)[0].actions["time_seconds"][0] == 0.25 != before


def test_a_killed_conversion_leaves_whole_entries_and_resumes(folders, empty_cache, monkeypatch):
    write, written = pl.DataFrame.write_ipc, []

    def dies(table, path):
        written.append(path)
        if len(written) == 13:
            raise KeyboardInterrupt
        write(table, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pl.DataFrame, "write_ipc", dies)
        load(folders["wyscout"])
    entries = sorted(empty_cache.glob("matches/*/*"))
    assert [cache.read_match(e, cache.read_info(e)).info.game_id for e in entries] == [
        "20000",
        "20001",
    ]
    assert len(load(folders["wyscout"])) == 10


def test_ingest_on_a_dask_cluster(folders, season, empty_cache, monkeypatch):
    import joblib
    from distributed import Client, get_task_stream

    monkeypatch.setattr("pitchmamba.data.dataset.PARALLEL_FROM", 2)
    with (
        Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"),
        get_task_stream() as tasks,
        joblib.parallel_config("dask"),
    ):
        dataset = load(folders["wyscout"])
    assert tasks.data
    assert all(a.actions.equals(b.actions) for a, b in zip(dataset, season, strict=True))


@pytest.fixture
def server(folders, empty_cache, monkeypatch):
    """Both providers' downloads, on this machine. ``faults`` says how each request in turn fails."""

    def zipped(name):
        with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
            file.write(folders["wyscout"] / f"{name}_Simulated.json", f"{name}_England.json")
        return archive.getvalue()

    files = {"/14464685": zipped("events"), "/14464622": zipped("matches")}
    files |= {
        f"/{n}": (folders["wyscout"] / f).read_bytes()
        for n, f in ((15073697, "teams.json"), (15073721, "players.json"))
    }
    files |= {
        f"/{p.relative_to(folders['statsbomb'])}": p.read_bytes()
        for p in folders["statsbomb"].rglob("*.json")
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            fault = server.faults.pop(0) if server.faults else None
            body = b"<html>Log in first</html>" if fault == "portal" else files.get(self.path, b"")
            self.send_response(500 if fault == "error" else 200 if body else 404)
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body[:9] if fault == "short" else body)

        def log_message(self, *_):
            server.requests += 1

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.faults, server.requests = [], 0
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for provider in ("WYSCOUT", "STATSBOMB"):
        monkeypatch.setenv(f"PITCHMAMBA_{provider}_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(downloads, "PAUSE_S", 0)
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("name", "matches"), [("wyscout-england", 10), ("statsbomb-0-0", 2)])
def test_a_download_retries_and_happens_once(server, name, matches):
    server.faults = ["error", "short", None, "portal"]
    assert len(load(name)) == matches
    requests = server.requests
    assert len(load(name)) == matches
    assert server.requests == requests


def test_a_failed_download_says_why_and_keeps_nothing(server, empty_cache):
    server.faults = ["short"] * 3
    with pytest.raises(PitchMambaError, match="download failed"):
        load("wyscout-england")
    server.shutdown()
    server.server_close()
    with pytest.raises(PitchMambaError, match="offline"):
        load("wyscout-england")
    assert not [path for path in empty_cache.rglob("*") if path.is_file()]
