"""What users declare in their own modules, found by name."""

from importlib.metadata import entry_points
from typing import Generic, TypeVar

from pitchmamba.data import PitchMambaError

_Item = TypeVar("_Item")


class Registry(Generic[_Item]):
    """Holds what has been declared, and loads what installed packages list under ``group``.

    A run names its parts, and never code to import, so opening one runs nothing of its choosing.
    """

    def __init__(self, kind: str, setting: str, group: str):
        self.kind, self.setting, self.group = kind, setting, f"pitchmamba.{group}"
        self.items: dict[str, _Item] = {}

    def __getitem__(self, name: str) -> _Item:
        if name not in self.items:
            for plugin in entry_points(group=self.group, name=name):
                loaded = plugin.load()  # which may declare it
                self.items.setdefault(name, loaded)
        if name not in self.items:
            raise PitchMambaError(
                f"{self.setting}: no {self.kind} is named {name}. Define it with @{self.kind} first, "
                f"or install the package that lists it under the entry point {self.group}."
            )
        return self.items[name]
