"""The notebooks and the manual run from a fresh checkout, with no data."""

import re
import shlex
from pathlib import Path

import nbformat
import pytest

from pitchmamba.pipeline import cli
from pitchmamba.pipeline.arguments import parser_of
from pitchmamba.pipeline.features.dictionary import dictionary

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "CHANGELOG.md",
    ROOT / "pipeline/pretrained/README.md",
    *sorted(ROOT.glob("docs/*.md")),
]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
#: Words that each must print.
SAYS = {
    "1": ["SIMULATED DATA"],
    "2": ["pass to"],
    "3": ["audit passed", "event feature momentum changes"],
    "4": ["against no-memory"],
    "5": ["in the place of"],
}


def code_of(path):
    cells = nbformat.read(path, 4).cells
    assert not any(cell.get("outputs") for cell in cells), "Clear outputs before committing."
    return [cell.source for cell in cells if cell.cell_type == "code"]


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """They share their runs, as in a checkout."""
    return tmp_path_factory.mktemp("checkout", numbered=False)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, small_demo, checkout, monkeypatch, capsys):
    (checkout / "notebooks").mkdir(exist_ok=True)
    monkeypatch.chdir(checkout / "notebooks")
    names = {}
    for cell in code_of(path):
        exec(cell.replace("%matplotlib inline", ""), names)
    printed = capsys.readouterr().out
    assert all(words in printed for words in SAYS[path.name[0]])


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_the_manuals_code(page, small_demo, capsys):
    """Each page's Python and its commands on the demo run from top to bottom. Other commands parse."""
    text, names = page.read_text(encoding="utf-8"), {}
    for language, block in re.findall(r"```(python|bash)\n(.*?)```", text, re.DOTALL):
        if language == "python" and "scheduler:" not in block:  # that needs a cluster
            exec(block, names)
        for command in re.findall(r"(?:^ *|\| )pitchmamba ([^|#\n]*)", block, re.MULTILINE):
            words = shlex.split(command)
            if "demo" in words and words[0] not in ("study", "serve", "replay"):
                assert cli.main(words) == 0, command
            else:
                rest = parser_of(vars(cli)).parse_known_args(words)[1]
                assert all("=" in word for word in rest), command


def test_the_manuals_links_lead_somewhere():
    for page in PAGES:
        for target, heading in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")
        ):
            file = page.parent / target if target else page
            assert file.exists(), (page, target)
            headings = (
                re.findall(r"^#+ (.*)", file.read_text("utf-8"), re.MULTILINE) if heading else []
            )
            assert heading in [
                "",
                *(re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings),
            ], (page, heading)


def test_the_dictionary_of_features_is_current():
    assert (ROOT / "docs" / "features.md").read_text(encoding="utf-8") == dictionary(), (
        "Run make format."
    )
