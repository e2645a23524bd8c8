"""Recognises loose files by what they start with, and hands them to kloppy's readers."""

import logging
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from pitchmamba.data.errors import PitchMambaError

#: The first pattern that a file's first 64 kB matches gives its kind.
_KINDS = {
    "StatsBomb 360": r'"freeze_frame".*"event_uuid"|"event_uuid"',
    "StatsBomb events": r'"possession_team"|"tactics"',
    "StatsBomb line-ups": r'"lineup"\s*:.*"player_name"',
    "Wyscout v3 events": r'"matchTimestamp"',
    "Wyscout v2 events": r'^\s*\{.*"eventSec"',
    "Opta F7": r"<SoccerFeed",
    "Opta F24": r"<Games[ >]",
    "Stats Perform MA3": r'<matchEvents|"matchInfo".*"event"\s*:',
    "Stats Perform MA1": r'<matchInfo |"matchInfo"',
    "Stats Perform MA25": r"^\d{13};\d+,\d",
    "Impect events": r'"gameTimeInSec".*"actionType"',
    "Impect line-ups": r'"squadHome"',
    "Datafactory events": r'"homeTeamId".*"incidences"|"loadLevel"',
    "Sportec positions": r"<Positions ",
    "Sportec metadata": r"<MatchInformation",
    "Sportec events": r"<PutDataRequest.*<Event ",
    "Metrica events": r'"subtypes"',
    "EPTS metadata": r"FIFADataTransferFormat|<DataFormatSpecification|<GlobalConfig",
    "Metrica home tracking": r"^,,,Home",
    "Metrica away tracking": r"^,,,Away",
    "PFF tracking": r'"gameRefId"',
    "PFF rosters": r'"positionGroupType"',
    "PFF metadata": r'"homeTeamKit"',
    "SkillCorner tracking": r'"possession"\s*:\s*\{.*"(player_data|data)"',
    "SkillCorner metadata": r'"home_team_side"|"trackable_object"',
    "Second Spectrum tracking": r'"frameIdx"',
    "Second Spectrum squads": r'"ssiId"',
    "Tracab metadata": r"<TracabMetaData|Phase1StartFrame",
    "Second Spectrum metadata": r"iFrameRateFps",
    "Tracab tracking": r'^\d+:-?\d+,\d+,-?\d+,-?\d+,-?\d+,[\d.]+;|"FrameData"',
    "EPTS tracking": r"^\d+:[-\dN][\d.aN]*,",
    "Hawk-Eye ball": r'"samples"\s*:\s*\{\s*"ball"',
    "Hawk-Eye players": r'"samples"\s*:\s*\{\s*"people"',
    "Hawk-Eye metadata": r"KickOffTime",
    "Signality metadata": r'"team_home_lineup"',
    "Signality venue": r'"pitch_size"',
    "Signality tracking": r'"utc_time"',
}


class Format(NamedTuple):
    #: kloppy's module and function.
    reader: str
    #: The kind of file for each of its arguments. The first holds the events or the frames.
    roles: dict[str, str]
    optional: tuple[str, ...] = ()
    #: Arguments that take a list of files.
    lists: tuple[str, ...] = ()
    #: For files with one frame on each line: how many lines come before the first.
    header_lines: int | None = None

    @property
    def events_role(self) -> str:
        return next(iter(self.roles))


EVENT_FORMATS = (
    Format(
        "statsbomb.load",
        {"events": "StatsBomb events", "lineups": "StatsBomb line-ups", "frames": "StatsBomb 360"},
        ("lineups", "frames"),
    ),
    Format("wyscout.load", {"events": "Wyscout v2 events"}),
    Format("wyscout.load", {"event_data": "Wyscout v3 events"}),
    Format("opta.load", {"f24_data": "Opta F24", "f7_data": "Opta F7"}),
    Format(
        "statsperform.load_event",
        {"ma3_data": "Stats Perform MA3", "ma1_data": "Stats Perform MA1"},
    ),
    Format("impect.load", {"event_data": "Impect events", "lineup_data": "Impect line-ups"}),
    Format("datafactory.load", {"event_data": "Datafactory events"}),
    Format("sportec.load_event", {"event_data": "Sportec events", "meta_data": "Sportec metadata"}),
    Format("metrica.load_event", {"event_data": "Metrica events", "meta_data": "EPTS metadata"}),
)
TRACKING_FORMATS = (
    Format(
        "sportec.load_tracking", {"raw_data": "Sportec positions", "meta_data": "Sportec metadata"}
    ),
    Format(
        "metrica.load_tracking_epts",
        {"raw_data": "EPTS tracking", "meta_data": "EPTS metadata"},
        header_lines=0,
    ),
    Format(
        "metrica.load_tracking_csv",
        {"home_data": "Metrica home tracking", "away_data": "Metrica away tracking"},
        header_lines=3,
    ),
    Format(
        "pff.load_tracking",
        {
            "raw_data": "PFF tracking",
            "meta_data": "PFF metadata",
            "roster_meta_data": "PFF rosters",
        },
        header_lines=0,
    ),
    Format(
        "skillcorner.load",
        {"raw_data": "SkillCorner tracking", "meta_data": "SkillCorner metadata"},
    ),
    Format(
        "secondspectrum.load",
        {
            "raw_data": "Second Spectrum tracking",
            "meta_data": "Second Spectrum metadata",
            "additional_meta_data": "Second Spectrum squads",
        },
        ("additional_meta_data",),
        header_lines=0,
    ),
    Format(
        "statsperform.load_tracking",
        {"ma25_data": "Stats Perform MA25", "ma1_data": "Stats Perform MA1"},
        header_lines=0,
    ),
    Format(
        "tracab.load",
        {"raw_data": "Tracab tracking", "meta_data": "Tracab metadata"},
        header_lines=0,
    ),
    Format(
        "hawkeye.load",
        {
            "player_centroid_feeds": "Hawk-Eye players",
            "ball_feeds": "Hawk-Eye ball",
            "meta_data": "Hawk-Eye metadata",
        },
        ("meta_data",),
        ("player_centroid_feeds", "ball_feeds"),
    ),
    Format(
        "signality.load",
        {
            "raw_data_feeds": "Signality tracking",
            "meta_data": "Signality metadata",
            "venue_information": "Signality venue",
        },
        lists=("raw_data_feeds",),
    ),
)


@dataclass(frozen=True)
class Files:
    """One match's files in one format."""

    format: Format
    by_role: dict[str, tuple[Path, ...]]

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(path for paths in self.by_role.values() for path in paths)

    def path(self, role: str) -> Path:
        return self.by_role[role][0]

    def load(self, instead: Mapping[str, Any]) -> Any:
        """kloppy's data set, with some files replaced by streams."""
        module, function = self.format.reader.split(".")
        inputs = {
            role: list(map(str, paths)) if role in self.format.lists else str(paths[0])
            for role, paths in self.by_role.items()
        }
        logging.getLogger("kloppy").setLevel(logging.ERROR)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter(
                    "ignore"
                )  # about the pitch size and direction that it assumes
                return getattr(import_module(f"kloppy.{module}"), function)(
                    **(inputs | dict(instead))
                )
        except Exception as error:  # its readers fail in any way on a damaged file
            names = ", ".join(map(str, self.paths))
            raise PitchMambaError(
                f"{names}: kloppy cannot read this ({type(error).__name__}: {error}). Is a file "
                "truncated?"
            ) from error


def kind_of(path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(2**16).decode("utf-8-sig", "ignore")
    return next((kind for kind, pattern in _KINDS.items() if re.search(pattern, start, re.S)), None)


def gather(
    formats: tuple[Format, ...], kinds: dict[Path, str | None], spare: dict[Path, str | None]
) -> list[Files]:
    """A match for each main file in ``kinds``, with partners from there or else from ``spare``.

    Where there is a choice, a partner is the file whose name shares most numbers and words.
    """
    found = []
    for form in formats:
        mains = [path for path, kind in kinds.items() if kind == form.roles[form.events_role]]
        for main in mains[:1] if form.lists else mains:
            by_role = {}
            for role, kind in form.roles.items():
                options = [p for p, k in kinds.items() if k == kind] or [
                    p for p, k in spare.items() if k == kind
                ]
                if role not in form.lists:
                    alone = len(mains) == 1 and not any(
                        k == kinds[main] and p != main for p, k in spare.items()
                    )
                    options = (
                        [main]
                        if role == form.events_role
                        else options
                        if alone and len(options) == 1
                        else partners(main, options)
                    )
                if len(options) > 1 and role not in form.lists:
                    raise PitchMambaError(
                        f"{main}: both {options[0].name} and {options[1].name} could go with it. "
                        "Pair the files in a manifest."
                    )
                if options:
                    by_role[role] = tuple(sorted(options))
                elif role not in form.optional:
                    raise PitchMambaError(
                        f"{main}: its {kind} file is missing. Put it in the same folder, or name "
                        "it in a manifest."
                    )
            found.append(Files(form, by_role))
    return found


def partners(main: Path, options: list[Path]) -> list[Path]:
    """The files with the same long numbers in their names, and of those the most alike."""

    def words(path: Path, pattern: str) -> set[str]:
        return set(re.findall(pattern, path.name.lower())) - {"360"}

    same = [p for p in options if words(p, r"\d{3,}") == words(main, r"\d{3,}")]
    likeness = {
        p: (len(words(p, r"[a-z0-9]+") & words(main, r"[a-z0-9]+")), -len(words(p, r"[a-z0-9]+")))
        for p in same
    }
    return [p for p in same if likeness[p] == max(likeness.values())]
