"""Every file that the user's data takes in, and which of them were used."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import takewhile
from pathlib import Path

from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Item
from pitchmamba.data.files import File, open_archive
from pitchmamba.data.finding.kinds import Kind, kind_of

MAX_FILES = 100_000
#: Published layouts keep a match's files in these sibling folders.
_LAYOUT = ("events", "lineups", "three-sixty", "matches", "players", "squads")
#: Files of these kinds serve many matches, so the numbers in their names are no match's.
_SHARED = ("matches", "players", "squads", "teams", "games", "line-ups table")


class Shelf:
    """The files that were named or lie in named folders, and their neighbours as partners."""

    def __init__(self, given: Iterable[Item | Path]):
        self.given = list(given)
        #: Why each item that has no kind is left out.
        self.causes: dict[Item, str] = {}
        self.used: set[Item] = set()
        #: The ids of matches that are listed, but have no file of events.
        self.without_events: list[str] = []
        self._kinds: dict[Item, Kind | None] = {}
        self.items = list(dict.fromkeys(item for part in self.given for item in self._walk(part)))
        self._wanted = self._by_kind(self.items)

    def kind(self, item: Item) -> Kind | None:
        if item not in self._kinds:
            try:
                self._kinds[item] = None if item in self.causes else kind_of(item)
            except PitchMambaError as error:
                self._kinds[item] = None
                self.causes[item] = str(error).removeprefix(f"{item}: ").rstrip(".")
        return self._kinds[item]

    def take(self, *kinds: Kind) -> list[Item]:
        """What was asked for of these kinds, and is not yet used."""
        items = [item for kind in kinds for item in self._wanted[kind] if item not in self.used]
        self.used.update(items)
        return items

    def asked_for(self, kind: Kind) -> list[Item]:
        return self._wanted[kind]

    def nearby(self, kind: Kind) -> list[Item]:
        return self._wanted[kind] or self._spare[kind]

    def nearest(self, main: Item, kind: Kind, use: bool = True) -> list[Item]:
        """The files of a kind that serves many matches, from the folder that is closest to this one."""
        ways = {item: _way(main, item) for item in self.nearby(kind)}
        # One that lies in another data set's folder is not this one's, unless it was named.
        ups = {
            item: up
            for item, (up, down) in ways.items()
            if not down
            or _is_layout(Path(down[0]))
            or item.place in self.given
            or item in self.given
        }
        found = [item for item, up in ups.items() if up == min(ups.values())]
        self.used.update(found if use else ())
        return found

    def partner(self, main: Item, kind: Kind, required: bool = False) -> Item | None:
        """The file of that kind which goes with this match's."""
        main_kind, options = self.kind(main), self.nearby(kind)
        rivals = {*self._wanted[main_kind], *self._spare[main_kind]}
        if len(options) != 1 or len(rivals) != 1 or _differ_in_numbers(main, options[0]):
            options = likeliest(main, self._by_numbers(kind)[numbers(main)])
        if len(options) > 1:
            raise PitchMambaError(
                f"{main}: both {options[0]} and {options[1]} could go with it. Pair the files in "
                "a manifest."
            )
        if required and not options:
            raise PitchMambaError(
                f"{main}: its {kind} file is missing. Put it in the same folder, or name it in a "
                "manifest."
            )
        self.used.update(options)
        return options[0] if options else None

    def left_out(self) -> dict[str, str]:
        """The cause for each file that was asked for and not used."""
        causes = {}
        for item in (item for item in self.items if item not in self.used):
            kind = self.kind(item)
            spare = f"{kind} whose events are missing" if kind else "not match data"
            causes[str(item)] = self.causes.get(item, kind if kind == Kind.OUTPUT else spare)
        return causes

    @cache  # noqa: B019  (a shelf lasts for one load)
    def _by_numbers(self, kind: Kind) -> defaultdict[frozenset[str], list[Item]]:
        index = defaultdict(list)
        for item in self.nearby(kind):
            index[numbers(item)].append(item)
        return index

    def _by_kind(self, items: Iterable[Item]) -> defaultdict[Kind | None, list[Item]]:
        index = defaultdict(list)
        for item in items:
            index[self.kind(item)].append(item)
        return index

    @cached_property
    def _spare(self) -> defaultdict[Kind | None, list[Item]]:
        """What lies beside the named files, or in the other folders of a published layout."""
        paths = [part for part in self.given if isinstance(part, Path)]
        near: dict[Item, None] = {}
        for path in dict.fromkeys([*map(Path.absolute, paths), *map(Path.resolve, paths)]):
            folder = path if path.is_dir() else path.parent
            parts = [p for p in (folder, *folder.parents[:1]) if p.name.lower() in _LAYOUT]
            root = parts[-1].parent if parts else None
            for home in [folder] * path.is_file() + [root] * bool(root):
                assert home is not None
                for child in sorted(home.iterdir()):
                    if child.is_file() or (root and child.name.lower() in _LAYOUT):
                        near |= dict.fromkeys(self._walk(child, archives=_is_layout(child)))
        mine = frozenset().union(*(numbers(item) for item in self.items))
        wanted = {item.place.resolve() for item in self.items}
        listed = any(self._wanted[kind] for kind in Kind if kind.endswith(" matches"))
        return self._by_kind(
            item
            for item in near
            if (listed or not numbers(item) or numbers(item) & mine or _in_shared_folder(item))
            and item.place.resolve() not in wanted
        )

    def _walk(self, part: Item | Path, archives: bool = True) -> Iterator[Item]:
        if not isinstance(part, Path):
            yield part
            return
        count = 0
        for count, file in enumerate(self._files(part, set(), archives), 1):
            if count > MAX_FILES:
                raise PitchMambaError(
                    f"{part}: holds more than {MAX_FILES:,} files. Name the folder of the match data."
                )
            yield file

    def _files(self, path: Path, entered: set[Path], archives: bool) -> Iterator[File]:
        file, named = File(path), path in self.given
        if not named and _is_hidden(path.name):
            self.causes[file] = "hidden or temporary"
        elif not named and os.path.exists(path / "run.json"):  # noqa: PTH110  (never raises)
            self.causes[file] = "a run folder"
        elif path.is_dir():
            if path.resolve() not in entered:
                entered.add(path.resolve())
                for child in sorted(path.iterdir()):
                    yield from self._files(child, entered, archives)
            return
        elif path.suffix.lower() == ".zip" and archives:
            for member in sorted(open_archive(path).namelist()):
                hidden = any(map(_is_hidden, member.split("/")))
                # An archive is often unpacked where it lies.
                twins = (path.parent / member, path.with_suffix("") / member)
                if not (
                    member.endswith("/") or hidden or (not named and any(map(Path.is_file, twins)))
                ):
                    yield File(path, member)
            return
        yield file


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "~$")) or name in ("__MACOSX", "__pycache__")


def _is_layout(path: Path) -> bool:
    return path.stem.lower() in _LAYOUT


def _in_shared_folder(item: Item) -> bool:
    return any(folder.name.lower() in _SHARED for folder in item.place.parents[:2])


def numbers(item: Item) -> frozenset[str]:
    """The numbers in its name that may be a match's id."""
    found = set(re.findall(r"\d{3,}", item.name.name)) - {"360"}
    only_number = item.name.stem.isdecimal()
    return frozenset({item.name.stem} if only_number else found)


def _differ_in_numbers(one: Item, other: Item) -> bool:
    return (
        one.name.stem.isdecimal() and other.name.stem.isdecimal() and numbers(one) != numbers(other)
    )


def _way(one: Item, other: Item) -> tuple[int, tuple[str, ...]]:
    """How many folders up from one, and then which ones down, lead to the other."""
    ours, theirs = (item.place.absolute().parent.parts for item in (one, other))
    shared = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False))))
    return len(ours) - shared, theirs[shared:]


def likeliest(main: Item, options: list[Item]) -> list[Item]:
    """Of files with the same numbers in their names, the nearest and then the most alike."""

    def likeness(item: Item) -> tuple[int, int, int]:
        words, own = (set(re.findall(r"[a-z0-9]+", i.name.name.lower())) for i in (item, main))
        return -_way(main, item)[0], len(words & own), -len(words)

    best = max(map(likeness, options), default=None)
    return [item for item in options if likeness(item) == best]


def game_id_of(item: Item) -> str:
    """For a file that does not state one: a long number in its name, else the name itself."""
    stem = item.name.stem
    if found := re.search(r"^\d+$|\d{4,}", stem):
        return found[0]
    return stem if re.search(r"\d", stem) else f"{item.place.resolve().parent.stem}-{stem}"
