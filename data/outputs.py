"""No result is written over the user's data, or over a run."""

from contextlib import suppress
from pathlib import Path

from pitchmamba.data.dataset import Dataset
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.files import File
from pitchmamba.data.finding.kinds import Kind, kind_of

_OF_A_RUN = ("run.json", "weights.safetensors", "trees.json")


def check_output(path: Path, dataset: Dataset | None = None) -> None:
    """Refuse a path that holds one of the data's files, any other match data, or part of a run."""
    if path.is_dir():
        raise PitchMambaError(f"{path}: this is a folder. Give the name of a file.")
    if not path.exists():
        return
    kind = None
    with suppress(PitchMambaError):
        kind = kind_of(File(path))
    if dataset and any(file.exists() and path.samefile(file) for file in dataset.inputs):
        cause = "is one of the data's own files"
    elif kind not in (None, Kind.OUTPUT):
        cause = f"holds match data ({kind})"
    elif path.resolve().name in _OF_A_RUN:
        cause = "is part of a run"
    else:
        return
    raise PitchMambaError(f"{path}: this {cause}, and is not written over. Choose another name.")
