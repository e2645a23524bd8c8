import os
import subprocess
from functools import partial

import pytest
from filelock import FileLock
from hypothesis import settings
from support import QUICK, SHARED, SMALL_LEAGUE

from pitchmamba.data import load
from pitchmamba.data.simulator import League, simulate
from pitchmamba.pipeline import load_run, train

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
def once(tmp_path_factory):
    """Makes a folder once for all of pytest's workers."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def made(name, make):
        with FileLock(root / f"{name}.lock"):
            if not (root / name).exists():
                make(root / name)
        return root / name

    return made


@pytest.fixture(scope="session")
def folders(once):
    """The simulated league in each layout."""
    sizes = {"wyscout": (10, 8), "statsbomb": (2, 5), "spadl": (2, 8), "tracking": (1, 1.5)}
    root = once(
        "leagues", lambda root: [simulate(root / n, *size, 1, n) for n, size in sizes.items()]
    )
    return {name: root / name for name in sizes}


@pytest.fixture(scope="session")
def season(folders):
    return load(folders["wyscout"])


@pytest.fixture(scope="session")
def league():
    """With named positions."""
    return load(SMALL_LEAGUE)


@pytest.fixture(scope="session")
def run(folders, once):
    """Barely trained, on events alone. It answers whatever it is given."""
    return load_run(once("small", lambda out: train(folders["wyscout"], out, QUICK)), anyway=True)


@pytest.fixture(scope="session")
def shipped():
    """It reads positions too."""
    return load_run("pretrained", anyway=True)


@pytest.fixture(scope="session")
def demo_run(once):
    """What bare ``make train`` gives, in fewer epochs."""
    settings = ["trainer.progress=false", "trainer.max_epochs=4"]
    return load_run(once("runs", lambda root: train("demo", root / "demo", settings)) / "demo")


@pytest.fixture(scope="session")
def real_data(once):
    """Unpacks a public data set, which the repository does not hold."""

    def unpack(name):
        if not SHARED.exists():
            pytest.skip(f"needs the real data set {name}; set PITCHMAMBA_TEST_DATA")
        return once(name, lambda folder: subprocess.run([SHARED, name, folder], check=True))

    return unpack


@pytest.fixture
def small_demo(monkeypatch, tmp_path):
    """For the manual's and the notebooks' code: a short demo league, in an empty folder."""
    monkeypatch.setattr("pitchmamba.data.sources.League", partial(League, 10, 4))
    monkeypatch.setattr("pitchmamba.pipeline.training.fit.MAX_EPOCHS", 2)
    monkeypatch.setattr("pitchmamba.pipeline.training.fit.MIN_EPOCHS", 2)
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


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
    page.on(
        "request",
        lambda r: (
            r.url.startswith(("file:", "data:", "http://127.0.0.1:")) or problems.append(r.url)
        ),
    )
    yield page
    page.close()
    assert not problems
