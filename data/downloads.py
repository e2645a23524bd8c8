"""Public data sets by name, downloaded once into the cache.

Each file has a receipt with its checksum, so one that is later damaged is fetched again.
"""

import hashlib
import logging
import os
import re
import time
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from tqdm.auto import tqdm

from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.files import File, atomically, cache_folder, expecting, open_archive, read_json

_WYSCOUT = {
    "wyscout-england": "England",
    "wyscout-france": "France",
    "wyscout-germany": "Germany",
    "wyscout-italy": "Italy",
    "wyscout-spain": "Spain",
    "wyscout-euro": "European_Championship",
    "wyscout-world-cup": "World_Cup",
}
_FIGSHARE_URL = "https://ndownloader.figshare.com/files"
#: Each file's number, and its MD5 where that is published. A mirror's files may be packed otherwise.
FIGSHARE = {
    "teams.json": (15073697, None),
    "players.json": (15073721, "f28ddf6326281efeda6488b2169f5609"),
    "matches.zip": (14464622, "51d80beb17480919f69a53a0152c2d71"),
    "events.zip": (14464685, "7c20e8647e7eda58d7838a0c7b1ec6ab"),
}
_STATSBOMB_URL = "https://raw.githubusercontent.com/hudl/open-data/master/data"
_STATSBOMB = {
    "statsbomb-wc2022": "statsbomb-43-106",
    "statsbomb-euro2020": "statsbomb-55-43",
    "statsbomb-england-1516": "statsbomb-2-27",
}
NAMES = (*_WYSCOUT, *_STATSBOMB, "statsbomb-COMPETITION-SEASON")
ATTEMPTS, PAUSE_S, LONGEST_WAIT_S = 4, 1.0, 300
_ABSENT = "absent"
log = logging.getLogger(__name__)


def download(name: str) -> Path | None:
    """The data set's folder or file, or None if there is no such name."""
    if name in _WYSCOUT:
        return _wyscout(_WYSCOUT[name])
    if ids := re.fullmatch(r"statsbomb-(\d+)-(\d+)", _STATSBOMB.get(name, name)):
        return _statsbomb(*ids.groups())
    return None


def _wyscout(competition: str) -> Path:
    base = os.environ.get("PITCHMAMBA_WYSCOUT_URL", _FIGSHARE_URL)
    folder = cache_folder() / "downloads" / "wyscout"
    for name, (number, md5) in FIGSHARE.items():
        path = folder / name
        member = folder / f"{path.stem}_{competition}.json" if path.suffix == ".zip" else None
        if member and _is_whole(member):
            continue
        if not _fetch(f"{base}/{number}", path, md5 if base == _FIGSHARE_URL else None, True):
            raise _failed(f"{base}/{number}", "the server has no such file")
        if member:
            with expecting("Wyscout's public archive", path), atomically(member) as scratch:
                scratch.write_bytes(File(path, member.name).read())
            _sign(member)
    return folder / f"events_{competition}.json"


def _statsbomb(competition: str, season: str) -> Path:
    base = os.environ.get("PITCHMAMBA_STATSBOMB_URL", _STATSBOMB_URL)
    folder = cache_folder() / "downloads" / f"statsbomb-{competition}-{season}"
    listing = f"matches/{competition}/{season}.json"
    if not _fetch(f"{base}/{listing}", folder / listing):
        raise _failed(f"{base}/{listing}", "there is no such competition and season")
    with expecting("StatsBomb matches", folder / listing):
        ids = [int(match["match_id"]) for match in read_json(folder / listing)]
    for game_id in tqdm(ids, "Downloading", unit=" matches", delay=1, disable=None):
        events, *partners = (
            f"{kind}/{game_id}.json" for kind in ("events", "lineups", "three-sixty")
        )
        # Events that were missing are asked for again, but a season that is here works offline.
        with suppress(*[PitchMambaError] * _was_absent(folder / events)):
            if _fetch(f"{base}/{events}", folder / events):
                for file in (file for file in partners if not _was_absent(folder / file)):
                    _fetch(f"{base}/{file}", folder / file)
    (folder / "complete").unlink(missing_ok=True)
    return folder


def _receipt(path: Path) -> Path:
    root = cache_folder() / "downloads"
    return root / "receipts" / path.relative_to(root).with_suffix(f"{path.suffix}.txt")


def _checksum(path: Path) -> str:
    return str(zlib.crc32(path.read_bytes())) if path.exists() else _ABSENT


def _sign(path: Path) -> None:
    with atomically(_receipt(path)) as scratch:
        scratch.write_text(_checksum(path))


def _was_absent(path: Path) -> bool:
    return not path.exists() and _receipt(path).exists() and _receipt(path).read_text() == _ABSENT


def _is_whole(path: Path) -> bool:
    if not path.exists():
        return False
    if _receipt(path).exists() and _receipt(path).read_bytes() == _checksum(path).encode():
        return True
    if whole := _flaw(path, None) is None:
        _sign(path)
    return whole


def _flaw(path: Path, md5: str | None) -> str | None:
    if md5 and hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest() != md5:
        return "its checksum is not the published one"
    with suppress(PitchMambaError, zipfile.BadZipFile, zlib.error, EOFError):
        if path.suffix != ".zip":
            read_json(path, list[msgspec.Raw])
            return None
        if open_archive(path).testzip() is None:
            return None
    return "the file came cut short, or of another kind"


def _fetch(url: str, path: Path, md5: str | None = None, progress: bool = False) -> bool:
    """False if the server has no such file. Nothing is kept unless it is whole."""
    if _is_whole(path):
        return True
    import requests

    attempts = 1 if _was_absent(path) else ATTEMPTS
    for attempt in range(1, attempts + 1):
        wait_s = PAUSE_S * attempt
        try:
            with requests.get(url, stream=True, timeout=30) as response:
                if response.status_code == 404:
                    path.unlink(missing_ok=True)
                    _sign(path)
                    return False
                wait_s = max(wait_s, _asked_to_wait_s(response))
                if not response.ok:
                    raise ValueError(f"the server answered {response.status_code}")
                _save(response, path, md5, progress)
            return True
        except requests.ConnectionError:
            cause = "there is no connection; are you offline?"
        except requests.RequestException:
            cause = "the connection broke off"
        except ValueError as error:
            cause = str(error)
        if wait_s > LONGEST_WAIT_S:
            raise _failed(url, f"the server asks to wait {wait_s / 60:.0f} minutes")
        if attempt < attempts:
            log.info("%s: %s Trying again in %.0f s.", url, _sentence(cause), wait_s)
            time.sleep(wait_s)
    raise _failed(url, cause)


def _asked_to_wait_s(response: Any) -> float:
    from urllib3 import Retry, exceptions

    with suppress(exceptions.InvalidHeader):
        return Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0


def _save(response: Any, path: Path, md5: str | None, progress: bool) -> None:
    size = int(response.headers.get("Content-Length", 0))
    with atomically(path) as scratch:
        bar = {"desc": path.name, "total": size, "disable": None if progress else True}
        with scratch.open("wb") as file, tqdm.wrapattr(file, "write", **bar) as shown:
            for block in response.iter_content(2**20):
                shown.write(block)
        if flaw := _flaw(scratch, md5):
            raise ValueError(flaw)
    _sign(path)


def _sentence(cause: str) -> str:
    return cause if cause.endswith("?") else f"{cause}."


def _failed(url: str, cause: str) -> PitchMambaError:
    return PitchMambaError(
        f"{url}: the download failed, since {_sentence(cause)} The same command resumes it. To use "
        "local files, give their path."
    )
