"""The formats of tracking that kloppy reads, and the files that each needs."""

import io
import logging
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.files import File
from pitchmamba.data.finding.kinds import Kind
from pitchmamba.data.finding.shelf import Shelf


class Format(NamedTuple):
    #: kloppy's module and function.
    reader: str
    #: The kind of file for each of its arguments. The first holds the frames.
    roles: dict[str, Kind]
    optional: tuple[str, ...] = ()
    #: Arguments that take a list of files.
    lists: tuple[str, ...] = ()
    #: For files with one frame on each line: how many lines come before the first.
    header_lines: int | None = None

    @property
    def main_role(self) -> str:
        return next(iter(self.roles))


FORMATS = (
    Format(
        "sportec.load_tracking", {"raw_data": Kind.SPORTEC_TRACKING, "meta_data": Kind.SPORTEC_META}
    ),
    Format(
        "metrica.load_tracking_epts",
        {"raw_data": Kind.EPTS_TRACKING, "meta_data": Kind.EPTS_META},
        header_lines=0,
    ),
    Format(
        "metrica.load_tracking_csv",
        {"home_data": Kind.METRICA_HOME, "away_data": Kind.METRICA_AWAY},
        header_lines=3,
    ),
    Format(
        "pff.load_tracking",
        {
            "raw_data": Kind.PFF_TRACKING,
            "meta_data": Kind.PFF_META,
            "roster_meta_data": Kind.PFF_ROSTERS,
        },
        header_lines=0,
    ),
    Format(
        "skillcorner.load",
        {"raw_data": Kind.SKILLCORNER_TRACKING, "meta_data": Kind.SKILLCORNER_META},
    ),
    Format(
        "secondspectrum.load",
        {
            "raw_data": Kind.SECOND_SPECTRUM_TRACKING,
            "meta_data": Kind.SECOND_SPECTRUM_META,
            "additional_meta_data": Kind.SECOND_SPECTRUM_SQUADS,
        },
        ("additional_meta_data",),
        header_lines=0,
    ),
    Format(
        "statsperform.load_tracking",
        {"ma25_data": Kind.MA25, "ma1_data": Kind.MA1},
        header_lines=0,
    ),
    Format(
        "tracab.load",
        {"raw_data": Kind.TRACAB_TRACKING, "meta_data": Kind.TRACAB_META},
        header_lines=0,
    ),
    Format(
        "hawkeye.load",
        {
            "player_centroid_feeds": Kind.HAWKEYE_PLAYERS,
            "ball_feeds": Kind.HAWKEYE_BALL,
            "meta_data": Kind.HAWKEYE_META,
        },
        ("meta_data",),
        ("player_centroid_feeds", "ball_feeds"),
    ),
    Format(
        "signality.load",
        {
            "raw_data_feeds": Kind.SIGNALITY_TRACKING,
            "meta_data": Kind.SIGNALITY_META,
            "venue_information": Kind.SIGNALITY_VENUE,
        },
        lists=("raw_data_feeds",),
    ),
)


@dataclass(frozen=True)
class Files:
    """One match's tracking."""

    format: Format
    by_role: dict[str, tuple[File, ...]]

    @property
    def paths(self) -> tuple[File, ...]:
        return tuple(file for files in self.by_role.values() for file in files)

    def file(self, role: str) -> File:
        return self.by_role[role][0]

    def load(self, instead: Mapping[str, Any]) -> Any:
        """kloppy's data set, with some files replaced by streams."""
        module, function = self.format.reader.split(".")
        inputs = {
            role: list(map(_input, files)) if role in self.format.lists else _input(files[0])
            for role, files in self.by_role.items()
            if role not in instead
        }
        logging.getLogger("kloppy").setLevel(logging.ERROR)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about the pitch size that it assumes
                return getattr(import_module(f"kloppy.{module}"), function)(**inputs, **instead)
        except Exception as error:  # its readers fail in any way on a damaged file
            raise PitchMambaError(
                f"{', '.join(map(str, self.paths))}: kloppy cannot read this as "
                f"{self.format.roles[self.format.main_role]}. One of them is damaged, or of another match."
            ) from error


def _input(file: File) -> Any:
    """A path where there is one, since Hawk-Eye's reader goes by the names of its files."""
    return str(file.path) if file.name.name == file.path.name else io.BytesIO(file.read())


def find(shelf: Shelf) -> Iterator[Files]:
    for form in FORMATS:
        mains: list[Any] = shelf.take(form.roles[form.main_role])
        for main in mains[:1] if form.lists else mains:
            by_role: dict[str, Any] = {form.main_role: tuple(mains) if form.lists else (main,)}
            for role, kind in list(form.roles.items())[1:]:
                if role in form.lists:
                    by_role[role] = tuple(shelf.nearest(main, kind))
                elif partner := shelf.partner(main, kind, required=role not in form.optional):
                    by_role[role] = (partner,)
            yield Files(form, by_role)
