"""The notebooks run from a fresh checkout, with no data."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
#: Words that each must print.
SAYS = {
    "1": ["SIMULATED DATA"],
    "2": ["pass to"],
    "3": ["audit passed", "event feature momentum changes"],
    "4": ["against no-memory"],
}


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    return tmp_path_factory.mktemp("checkout") / "notebooks"


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook(path, checkout, folders):
    checkout.mkdir(exist_ok=True)
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells), (
        "Clear outputs before committing."
    )
    if path == NOTEBOOKS[-1]:  # on a season's files, after changing one line
        setup = notebook.cells[1]
        setup.source = setup.source.replace('DATA = "demo"', f"DATA = {str(folders['wyscout'])!r}")
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": checkout}}).execute()
    printed = "".join(
        output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", ())
    )
    assert all(words in printed for words in SAYS[path.name[0]])
