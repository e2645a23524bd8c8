"""What a file holds, by its content or else by its place in a published layout."""

import re
from contextlib import suppress
from enum import StrEnum

from pitchmamba.data import table_files
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Frame, Item
from pitchmamba.data.files import File


class Kind(StrEnum):
    WYSCOUT_EVENTS = "Wyscout events"
    WYSCOUT_V3 = "Wyscout v3 events"
    WYSCOUT_MATCHES = "Wyscout matches"
    WYSCOUT_PLAYERS = "Wyscout players"
    WYSCOUT_TEAMS = "Wyscout teams"
    STATSBOMB_EVENTS = "StatsBomb events"
    STATSBOMB_LINE_UPS = "StatsBomb line-ups"
    STATSBOMB_360 = "StatsBomb 360 frames"
    STATSBOMB_MATCHES = "StatsBomb matches"
    STATSBOMBPY_EVENTS = "statsbombpy events"
    STATSBOMBPY_360 = "statsbombpy 360 frames"
    STATSBOMBPY_MATCHES = "statsbombpy matches"
    OPTA_F24 = "Opta F24"
    OPTA_F7 = "Opta F7"
    MA3 = "Stats Perform MA3"
    MA1 = "Stats Perform MA1"
    WHOSCORED = "WhoScored match"
    SPORTEC_EVENTS = "Sportec events"
    SPORTEC_META = "Sportec metadata"
    METRICA_JSON = "Metrica events"
    METRICA_CSV = "Metrica events table"
    EPTS_META = "EPTS metadata"
    IMPECT_EVENTS = "Impect events"
    IMPECT_LINE_UPS = "Impect line-ups"
    IMPECT_PLAYERS = "Impect players"
    IMPECT_SQUADS = "Impect squads"
    IMPECT_MATCHES = "Impect matches"
    SKILLCORNER_EVENTS = "SkillCorner dynamic events"
    SKILLCORNER_META = "SkillCorner metadata"
    DATAFACTORY = "Datafactory events"
    ACTIONS = "SPADL actions"
    GAMES = "games table"
    TEAMS = "teams table"
    PLAYERS = "players table"
    LINE_UPS = "line-ups table"
    MANIFEST = "manifest"
    OUTPUT = "pitchmamba output"
    MA25 = "Stats Perform MA25"
    SPORTEC_TRACKING = "Sportec positions"
    METRICA_HOME = "Metrica home tracking"
    METRICA_AWAY = "Metrica away tracking"
    EPTS_TRACKING = "EPTS tracking"
    PFF_TRACKING = "PFF tracking"
    PFF_ROSTERS = "PFF rosters"
    PFF_META = "PFF metadata"
    SKILLCORNER_TRACKING = "SkillCorner tracking"
    SECOND_SPECTRUM_TRACKING = "Second Spectrum tracking"
    SECOND_SPECTRUM_SQUADS = "Second Spectrum squads"
    SECOND_SPECTRUM_META = "Second Spectrum metadata"
    TRACAB_TRACKING = "Tracab tracking"
    TRACAB_META = "Tracab metadata"
    HAWKEYE_BALL = "Hawk-Eye ball"
    HAWKEYE_PLAYERS = "Hawk-Eye players"
    HAWKEYE_META = "Hawk-Eye metadata"
    SIGNALITY_TRACKING = "Signality tracking"
    SIGNALITY_META = "Signality metadata"
    SIGNALITY_VENUE = "Signality venue"


#: The first entry whose keys all stand near the start of a JSON file gives its kind.
_JSON_KEYS = (
    (Kind.OUTPUT, "p_type_pass"),
    (Kind.ACTIONS, "time_seconds start_x"),
    (Kind.STATSBOMB_360, "event_uuid"),
    (Kind.STATSBOMBPY_EVENTS, "possession_team_id"),
    (Kind.STATSBOMB_EVENTS, "possession_team"),
    (Kind.STATSBOMB_EVENTS, "tactics"),
    (Kind.STATSBOMB_LINE_UPS, "lineup player_name"),
    (Kind.STATSBOMB_MATCHES, "match_id home_team_id match_date"),
    (Kind.WYSCOUT_V3, "matchTimestamp"),
    (Kind.WYSCOUT_EVENTS, "eventSec"),
    (Kind.WYSCOUT_MATCHES, "teamsData"),
    (Kind.WYSCOUT_PLAYERS, "wyId shortName role"),
    (Kind.WYSCOUT_TEAMS, "wyId officialName"),
    (Kind.WHOSCORED, "playerIdNameDictionary"),
    (Kind.WHOSCORED, "satisfiedEventsTypes"),
    (Kind.MA3, "typeId periodId contestantId"),
    (Kind.MA1, "matchInfo"),
    (Kind.IMPECT_EVENTS, "gameTimeInSec actionType"),
    (Kind.IMPECT_LINE_UPS, "squadHome"),
    (Kind.IMPECT_MATCHES, "homeSquadId"),
    (Kind.IMPECT_PLAYERS, "commonname"),
    (Kind.IMPECT_SQUADS, "countryId access"),
    (Kind.DATAFACTORY, "incidences"),
    (Kind.DATAFACTORY, "loadLevel"),
    (Kind.METRICA_JSON, "subtypes"),
    (Kind.PFF_TRACKING, "gameRefId"),
    (Kind.PFF_ROSTERS, "positionGroupType"),
    (Kind.PFF_META, "homeTeamKit"),
    (Kind.SKILLCORNER_META, "home_team_side"),
    (Kind.SKILLCORNER_TRACKING, "possession frame"),
    (Kind.SKILLCORNER_META, "trackable_object"),
    (Kind.SECOND_SPECTRUM_TRACKING, "frameIdx"),
    (Kind.SECOND_SPECTRUM_SQUADS, "ssiId"),
    (Kind.TRACAB_META, "Phase1StartFrame"),
    (Kind.TRACAB_TRACKING, "FrameData"),
    (Kind.HAWKEYE_PLAYERS, "samples people"),
    (Kind.HAWKEYE_BALL, "samples ball"),
    (Kind.HAWKEYE_META, "KickOffTime"),
    (Kind.SIGNALITY_META, "team_home_lineup"),
    (Kind.SIGNALITY_VENUE, "pitch_size"),
    (Kind.SIGNALITY_TRACKING, "utc_time"),
)
_XML_MARKS = (
    (Kind.OPTA_F7, "<SoccerFeed"),
    (Kind.OPTA_F24, "<Games"),
    (Kind.MA3, "<event "),
    (Kind.MA1, "<matchInfo"),
    (Kind.SPORTEC_TRACKING, "<Positions"),
    (Kind.SPORTEC_META, "<MatchInformation"),
    (Kind.SPORTEC_EVENTS, "<PutDataRequest"),
    (Kind.EPTS_META, "<GlobalConfig"),
    (Kind.TRACAB_META, "<TracabMetaData"),
    (Kind.TRACAB_META, "Phase1StartFrame"),
    (Kind.SECOND_SPECTRUM_META, "iFrameRateFps"),
    (Kind.HAWKEYE_META, "KickOffTime"),
)
_FIRST_LINES = (
    (Kind.MA25, r"\d{13};\d+,\d"),
    (Kind.METRICA_HOME, r",,,Home"),
    (Kind.METRICA_AWAY, r",,,Away"),
    (Kind.TRACAB_TRACKING, r"\d+:-?\d+,\d+,-?\d+,-?\d+,-?\d+,[\d.]+;"),
    (Kind.EPTS_TRACKING, r"\d+:[-\dN][\d.aN]*,"),
)
#: The first entry whose columns a table has gives its kind.
_COLUMNS = (
    (Kind.OUTPUT, "p_type_pass"),
    (Kind.OUTPUT, "value_per_90"),
    (Kind.OUTPUT, "p_chosen"),
    (Kind.OUTPUT, "doubts"),
    (Kind.OUTPUT, "remembered_action_id"),
    (Kind.STATSBOMBPY_EVENTS, "timestamp period_id type_name location"),
    (Kind.STATSBOMBPY_360, "id visible_area"),
    (Kind.STATSBOMBPY_MATCHES, "game_id match_date home_team"),
    (Kind.SKILLCORNER_EVENTS, "event_type frame_start x_start"),
    (Kind.METRICA_CSV, "subtype start_frame from"),
    (Kind.ACTIONS, "time_seconds team_id"),
    (Kind.ACTIONS, "start_x period_id"),
    (Kind.LINE_UPS, "player_id is_starter"),
    (Kind.LINE_UPS, "player_id starter"),
    (Kind.GAMES, "game_id home_team_id"),
    (Kind.GAMES, "game_id game_date"),
    (Kind.PLAYERS, "player_id player_name"),
    (Kind.PLAYERS, "player_id nickname"),
    (Kind.TEAMS, "team_id team_name"),
)
#: A file in these places is of that kind however damaged it is, so that the damage is named.
_PLACES = (
    (Kind.STATSBOMB_EVENTS, r"events/\d+\.json"),
    (Kind.STATSBOMB_LINE_UPS, r"lineups/\d+\.json"),
    (Kind.STATSBOMB_360, r"three-sixty/\d+\.json"),
    (Kind.STATSBOMB_MATCHES, r"matches/\d+/\d+\.json"),
    (Kind.WYSCOUT_EVENTS, r"events_[a-z_]+\.json"),
    (Kind.WYSCOUT_MATCHES, r"matches_[a-z_]+\.json"),
    (Kind.WYSCOUT_PLAYERS, r"players\.json"),
    (Kind.WYSCOUT_TEAMS, r"teams\.json"),
    (Kind.MANIFEST, r"manifest\.ya?ml"),
)
_BINARY_TABLES = table_files.PARQUET + table_files.ARROW + table_files.BOOKS
_HEAD_BYTES = 2**16


def kind_of(item: Item) -> Kind | None:
    """None for a file that is no match data. One that cannot be read raises."""
    if isinstance(item, Frame):
        lazy = hasattr(item.table, "collect_schema")
        index = [] if lazy else item.table.index.names
        return kind_of_table([*(item.table.collect_schema() if lazy else item.table), *index])
    if item.suffix in _BINARY_TABLES:
        kinds = [kind_of_table(columns) for columns in table_files.headers(item)]
        return Kind.ACTIONS if Kind.ACTIONS in kinds else next(filter(None, kinds), None)
    place = f"{item.place.parent.as_posix()}/{item.name}".lower()
    by_place = next((kind for kind, end in _PLACES if re.search(f"/{end}$", place)), None)
    with suppress(*([PitchMambaError] if by_place else [])):
        return _by_content(item) or by_place
    return by_place


def kind_of_table(columns: list[str]) -> Kind | None:
    names = table_files.plain_names(columns)
    return next((kind for kind, needs in _COLUMNS if names.issuperset(needs.split())), None)


def _by_content(file: File) -> Kind | None:
    head = file.head(_HEAD_BYTES).lstrip()
    if head.startswith("<"):
        return next((kind for kind, mark in _XML_MARKS if mark in head), None)
    if head.startswith(("{", "[")):
        kind = _by_keys(head)
        # An answer of Wyscout's API may give the match, its teams and its players before the events.
        if head[0] == "{" and len(head) > _HEAD_BYTES / 4 and (not kind or "Wyscout" in kind):
            return _by_keys(file.head(16 * _HEAD_BYTES))
        return kind or kind_of_table(re.findall(r'"(\w{1,40})"\s*:', head[:2000]))
    if kind := next((kind for kind, start in _FIRST_LINES if re.match(start, head)), None):
        return kind
    header = table_files.text_header(head) if file.suffix in table_files.TEXT else None
    return kind_of_table(header[1]) if header else None


def _by_keys(text: str) -> Kind | None:
    found = (kind for kind, keys in _JSON_KEYS if all(f'"{k}"' in text for k in keys.split()))
    return next(found, None)
