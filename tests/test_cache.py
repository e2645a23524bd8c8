"""The cache of converted matches, and the downloads."""

import http.server
import io
import shutil
import threading
import zipfile
from types import SimpleNamespace

import pytest
from support import edited

from pitchmamba.data import PitchMambaError, downloads, load
from pitchmamba.data.providers.wyscout import WyscoutFeed

EVENTS = "events_Simulated.json"


def test_a_changed_file_is_never_served_stale(folders, tmp_path, monkeypatch):
    folder = shutil.copytree(folders["wyscout"], tmp_path / "data")
    before = load(folder)[0].actions["time_seconds"][0]
    with monkeypatch.context() as patch:
        patch.setattr(WyscoutFeed, "convert", None)
        assert load(folder)[0].actions["time_seconds"][0] == before
    edited(folder, folder, EVENTS, lambda events: events[0].update(eventSec=0.25))
    assert load(folder)[0].actions["time_seconds"][0] == 0.25 != before


def test_a_killed_conversion_resumes(folders, empty_cache, monkeypatch):
    convert, converted = WyscoutFeed.convert, []

    def dies(feed):
        converted.append(feed.info.game_id)
        if len(converted) == 3:
            raise KeyboardInterrupt
        return convert(feed)

    monkeypatch.setattr(WyscoutFeed, "convert", dies)
    with pytest.raises(KeyboardInterrupt):
        load(folders["wyscout"])
    assert len(load(folders["wyscout"])) == 10
    assert converted[:5] == ["20000", "20001", "20002", "20002", "20003"]


@pytest.mark.parametrize("name", ["index", "3"])
@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:99] + bytes(len(b) - 99)]
)
def test_a_damaged_cache_heals(folders, season, empty_cache, name, damage):
    load(folders["wyscout"])
    (file,) = empty_cache.glob(f"matches/*/{name}")
    file.write_bytes(damage(whole := file.read_bytes()))
    assert load(folders["wyscout"])[3].actions.equals(season[3].actions)
    assert len(file.read_bytes()) == len(whole)


def test_a_cache_that_cannot_be_written_is_done_without(folders, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("PITCHMAMBA_CACHE", str(tmp_path / "file" / "cache"))
    assert len(load(folders["statsbomb"])) == 2


def test_ingest_on_a_dask_cluster(folders, season, empty_cache, monkeypatch):
    import joblib
    from distributed import Client, get_task_stream

    monkeypatch.setattr("pitchmamba.data.ingest.PARALLEL_FROM", 2)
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
            self.send_response({"error": 500, "busy": 429}.get(fault, 200 if body else 404))
            if fault == "busy":
                self.send_header("Retry-After", 7)
            if fault != "unannounced":
                self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body[:-9] if fault in ("short", "unannounced") else body)

        def log_message(self, *_):
            server.requests += 1

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.faults, server.requests, server.files, server.waits = [], 0, files, []
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    for provider in ("WYSCOUT", "STATSBOMB"):
        monkeypatch.setenv(f"PITCHMAMBA_{provider}_URL", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setattr(downloads, "PAUSE_S", 0)
    monkeypatch.setattr(downloads, "time", SimpleNamespace(sleep=server.waits.append))
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("name", "matches"), [("wyscout-england", 10), ("statsbomb-0-0", 2)])
def test_a_download_retries_and_happens_once(server, name, matches):
    server.faults = ["error", "short", "busy", None, "portal", "unannounced"]
    assert len(load(name)) == matches
    assert max(server.waits) == 7
    requests = server.requests
    assert len(load(name)) == matches
    assert server.requests == requests


def test_a_failed_download_says_why_and_keeps_nothing(server, empty_cache):
    server.faults = ["short"] * downloads.ATTEMPTS
    with pytest.raises(PitchMambaError, match=r"download failed.*same command resumes"):
        load("wyscout-england")
    server.shutdown()
    server.server_close()
    with pytest.raises(PitchMambaError, match="offline"):
        load("wyscout-england")
    assert not [path for path in empty_cache.rglob("*") if path.is_file()]


@pytest.mark.parametrize("name", ["wyscout-england", "statsbomb-0-0"])
def test_a_download_that_is_damaged_later_is_fetched_again(server, empty_cache, name):
    matches = len(load(name))
    for file in (empty_cache / "downloads").rglob("*.json"):
        file.write_bytes(file.read_bytes()[:-20])
    assert len(load(name)) == matches


def test_missing_events_are_named_and_asked_for_again(server):
    events = server.files.pop("/events/20001.json")
    assert load("statsbomb-0-0").skipped == ("20001",)
    server.files["/events/20001.json"] = events
    assert [info.frames > 0 for info in load("statsbomb-0-0").infos] == [True, True]


def test_the_publishers_files_must_have_the_published_checksums(server, monkeypatch):
    monkeypatch.setattr(downloads, "_FIGSHARE_URL", f"http://127.0.0.1:{server.server_port}")
    with pytest.raises(PitchMambaError, match="checksum is not the published one"):
        load("wyscout-england")
