"""Public data sets by name, downloaded once into the cache."""

import os
import re
import shutil
import time
import zipfile
from pathlib import Path

from tqdm.auto import tqdm

from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.files import atomically, cache_folder, expecting, read_json

_WYSCOUT = {
    "wyscout-england": "England",
    "wyscout-france": "France",
    "wyscout-germany": "Germany",
    "wyscout-italy": "Italy",
    "wyscout-spain": "Spain",
    "wyscout-euro": "European_Championship",
    "wyscout-world-cup": "World_Cup",
}
_FIGSHARE = {
    "teams.json": 15073697,
    "players.json": 15073721,
    "matches.zip": 14464622,
    "events.zip": 14464685,
}
_STATSBOMB = {"statsbomb-wc2022": "statsbomb-43-106"}
NAMES = (*_WYSCOUT, *_STATSBOMB, "statsbomb-COMPETITION-SEASON")
ATTEMPTS, PAUSE_S = 3, 1.0


def download(name: str) -> Path | None:
    """The data set's folder or file, or None if there is no such name."""
    if name in _WYSCOUT:
        return _wyscout(_WYSCOUT[name])
    if ids := re.fullmatch(r"statsbomb-(\d+)-(\d+)", _STATSBOMB.get(name, name)):
        return _statsbomb(*ids.groups())
    return None


def _wyscout(competition: str) -> Path:
    base = os.environ.get("PITCHMAMBA_WYSCOUT_URL", "https://ndownloader.figshare.com/files")
    folder = cache_folder() / "downloads" / "wyscout"
    for file, number in _FIGSHARE.items():
        archive = folder / file
        member = folder / f"{archive.stem}_{competition}.json"
        if archive.suffix == ".json":
            _fetch(f"{base}/{number}", archive)
        elif not member.exists():
            _fetch(f"{base}/{number}", archive)
            with (
                expecting("Wyscout's public archive", archive),
                zipfile.ZipFile(archive) as zipped,
                atomically(member) as scratch,
                scratch.open("wb") as target,
            ):
                shutil.copyfileobj(zipped.open(member.name), target)
    return folder / f"events_{competition}.json"


def _statsbomb(competition: str, season: str) -> Path:
    default = "https://raw.githubusercontent.com/statsbomb/open-data/master/data"
    base = os.environ.get("PITCHMAMBA_STATSBOMB_URL", default)
    folder = cache_folder() / "downloads" / f"statsbomb-{competition}-{season}"
    listing, done = f"matches/{competition}/{season}.json", folder / "complete"
    if not done.exists():
        _fetch(f"{base}/{listing}", folder / listing, progress=False)
        with expecting("StatsBomb matches", folder / listing):
            ids = [int(match["match_id"]) for match in read_json(folder / listing)]
        for game_id in tqdm(ids, "Downloading", unit=" matches", disable=None):
            for file in (f"{kind}/{game_id}.json" for kind in ("events", "lineups", "three-sixty")):
                _fetch(f"{base}/{file}", folder / file, progress=False, optional=True)
        done.touch()
    return folder


def _fetch(url: str, path: Path, progress: bool = True, optional: bool = False) -> None:
    """Nothing is kept unless it is whole, and is the kind of file that was asked for."""
    if path.exists():
        return
    import pooch
    import requests

    for attempt in range(1, ATTEMPTS + 1):
        try:
            with atomically(path) as scratch:
                pooch.HTTPDownloader(progressbar=progress, timeout=30)(url, str(scratch), None)
                with scratch.open("rb") as file:
                    start = file.read(16).lstrip()
                if not start.startswith(b"PK" if path.suffix == ".zip" else b"["):
                    raise requests.RequestException("it sent another kind of file")
            return
        except requests.RequestException as error:
            missing = error.response is not None and error.response.status_code == 404
            if missing and optional:
                return
            if missing or attempt == ATTEMPTS:
                offline = isinstance(error, requests.ConnectionError)
                cause = "there is no connection; are you offline?" if offline else f"{error}."
                raise PitchMambaError(
                    f"{url}: the download failed, since {cause} To use local files, give their "
                    "path."
                ) from error
            time.sleep(PAUSE_S * attempt)
