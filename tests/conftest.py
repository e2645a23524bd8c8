import os
from pathlib import Path

import pytest
from hypothesis import settings
from support import QUICK, SHARED, SMALL_LEAGUE

from pitchmamba.data import load
from pitchmamba.data.simulator import simulate
from pitchmamba.pipeline import train

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Tests touch neither the user's cache nor the network."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PITCHMAMBA_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PITCHMAMBA_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    """The simulated league in each layout."""
    root = tmp_path_factory.mktemp("leagues")
    sizes = {"wyscout": (10, 8), "statsbomb": (2, 5), "spadl": (2, 8), "tracking": (1, 1.5)}
    return {name: simulate(root / name, *size, seed=1, format=name) for name, size in sizes.items()}


@pytest.fixture(scope="session")
def season(folders):
    return load(folders["wyscout"])


@pytest.fixture(scope="session")
def league():
    """With named positions."""
    return load(SMALL_LEAGUE)


@pytest.fixture(scope="session")
def run(folders, tmp_path_factory):
    return train(folders["wyscout"], tmp_path_factory.mktemp("runs") / "small", QUICK)


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    """What bare ``make train`` gives."""
    return train("demo", tmp_path_factory.mktemp("runs") / "demo", ["trainer.progress=false"])


@pytest.fixture(scope="session")
def real_data(tmp_path_factory):
    """Unpacks a public data set, which the repository does not hold."""
    unpacked = {}

    def unpack(name):
        if not SHARED.exists():
            pytest.skip(f"needs the real data set {name}; set PITCHMAMBA_TEST_DATA")
        if name not in unpacked:
            unpacked[name] = tmp_path_factory.mktemp("real") / name
            assert os.spawnv(os.P_WAIT, SHARED, [SHARED, name, unpacked[name]]) == 0
        return Path(unpacked[name])

    return unpack


@pytest.fixture(scope="session")
def browser():
    import shutil

    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    """A page that must load nothing from elsewhere and raise no error."""
    page, problems = browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("dialog", lambda dialog: problems.append(dialog.message))
    page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
    yield page
    page.close()
    assert not problems
