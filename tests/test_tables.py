"""SPADL tables as people save them give the same match, or a message that names the cause."""

import os
import warnings

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import QUICK, assert_same_forecasts, forecasts

from pitchmamba.data import PitchMambaError, files, load, spadl
from pitchmamba.data.simulator import simulate
from pitchmamba.pipeline import load_run, predict, train


@pytest.fixture(scope="module")
def table(folders):
    table = pd.read_csv(folders["spadl"] / "actions.csv")
    return table.assign(player_name="Gündoğan " + table.player_id.astype(str))


@pytest.fixture(scope="module")
def clean(table):
    return load(table)


def assert_same_actions(dataset, clean, skip=()):
    assert [info.game_id for info in dataset.infos] == [info.game_id for info in clean.infos]
    for ours, theirs in zip(dataset, clean, strict=True):
        assert_frame_equal(ours.actions.drop(skip), theirs.actions.drop(skip), abs_tol=1e-6)


def flipped(table):
    away = table.team_id != table.home_team_id
    return table.assign(
        **{
            c: table[c].mask(away, (105 if c.endswith("x") else 68) - table[c])
            for c in spadl.PLACES
        }
    )


def with_dribbles(table):
    _add_dribbles = pytest.importorskip("socceraction.spadl.base")._add_dribbles
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        games = [
            _add_dribbles(game).assign(home_team_id=game.home_team_id.iloc[0])
            for _, game in table.groupby("game_id")
        ]
    assert sum(map(len, games)) > len(table)
    return pd.concat(games)


def csv(table, **options):
    return table.to_csv(**{"index": False} | options)


SAVED = {
    "tabs": lambda t: csv(t, sep="\t").encode(),
    "semicolons and decimal commas": lambda t: csv(t, sep=";", decimal=",").encode(),
    "quoted decimal commas": lambda t: csv(t, decimal=",").encode(),
    "byte-order mark and CRLF": lambda t: csv(t, lineterminator="\r\n").encode("utf-8-sig"),
    "UTF-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "Windows-1252": lambda t: csv(t).encode("cp1252", "replace"),
    "other headers": lambda t: csv(
        t.rename(columns=lambda c: f" {c.replace('_', ' ').title()} ")
    ).encode(),
    "title and blank rows": lambda t: (
        "Season export, by hand\n\n" + csv(t).replace("\n", "\n\n", 5) + ",,,\n"
    ).encode(),
    "index column": lambda t: csv(t, index=True).encode(),
    "a running clock": lambda t: csv(
        t.assign(time_seconds=t.time_seconds + 2700 * (t.period_id - 1))
    ).encode(),
    "shuffled rows": lambda t: csv(t.sample(frac=1, random_state=0)).encode(),
    "repeated rows": lambda t: csv(pd.concat([t, t[5:9]])).encode(),
    "ids as floats": lambda t: csv(t.astype({"player_id": float, "type_id": float})).encode(),
    "names for types": lambda t: csv(
        t.assign(
            type_name=[spadl.TYPES[i] for i in t.type_id],
            result_name=[spadl.RESULTS[i].upper() for i in t.result_id],
        ).drop(columns=["type_id", "result_id"])
    ).encode(),
    "inserted dribbles": lambda t: csv(with_dribbles(t)).encode(),
    "flipped": lambda t: csv(flipped(t).drop(columns="home_team_id")).encode(),
    "flipped, with the home team": lambda t: csv(flipped(t)).encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it(way, table, clean, tmp_path):
    (path := tmp_path / "actions.csv").write_bytes(SAVED[way](table))
    assert_same_actions(load(path), clean, ["given_id"] if way == "inserted dribbles" else [])


@pytest.mark.parametrize(
    "dates",
    [
        ("01/02/2030", "13/02/2030"),
        ("2/1/2030", "2/13/2030"),
        ("1 Feb 2030", "13.02.2030"),
        ("2030/02/01", "2030-02-13"),
        ("47515", "47527.625"),
    ],
)
def test_dates_in_any_clear_form(table, dates):
    dated = table.assign(game_date=table.game_id.map(dict(zip((20000, 20001), dates, strict=True))))
    assert [info.kickoff[:10] for info in load(dated).infos] == ["2030-02-01", "2030-02-13"]


def test_flipped_tables_give_the_same_predictions(table, clean, run):
    assert_same_forecasts(
        predict(run, flipped(table).drop(columns="home_team_id")), predict(run, clean)
    )


def test_inserted_dribbles_are_found_without_ids(table, clean):
    assert_same_actions(
        load(with_dribbles(table).drop(columns="original_event_id")),
        clean,
        ["original_event_id", "given_id"],
    )


def test_parquet_polars_and_a_games_table_beside(table, clean, tmp_path):
    assert_same_actions(load(pl.from_pandas(table)), clean)
    table.drop(columns="home_team_id").to_parquet(tmp_path / "actions.parquet")
    table[["game_id", "home_team_id"]].drop_duplicates().to_csv(tmp_path / "games.csv")
    for data in (tmp_path, tmp_path / "actions.parquet"):
        assert_same_actions(load(data), clean)


def test_a_day_comes_first_in_a_date_with_dots(table):
    assert load(table.assign(game_date="05.07.2016")).infos[0].kickoff[:10] == "2016-07-05"


def workbook(table, path):
    with pd.ExcelWriter(path, engine="xlsxwriter") as book:
        pd.DataFrame({"Notes": ["by hand"]}).to_excel(book, sheet_name="Read me")
        table.drop(columns="home_team_id").to_excel(book, sheet_name="Season", startrow=2)
        table[["game_id", "home_team_id"]].drop_duplicates().to_excel(book, sheet_name="Games")


FORMATS = {
    "actions.xlsx": workbook,
    "actions.feather": pd.DataFrame.to_feather,
    "actions.json": lambda t, path: t.to_json(path, orient="records"),
    "actions.jsonl.bz2": lambda t, path: t.to_json(path, orient="records", lines=True),
    **dict.fromkeys(
        ["ACTIONS.CSV", "actions.csv.gz", "actions.csv.xz", "actions.csv.zip"], pd.DataFrame.to_csv
    ),
}


@pytest.mark.parametrize("name", FORMATS)
def test_other_formats(name, table, clean, tmp_path):
    FORMATS[name](table, tmp_path / name)
    for data in (tmp_path, tmp_path / name):
        assert_same_actions(load(data), clean)


@pytest.mark.parametrize("options", [{}, {"format": "table"}, {"complib": "blosc", "complevel": 5}])
def test_the_hdf5_store_of_socceractions_tutorials(table, clean, tmp_path, options):
    games = table[["game_id", "home_team_id"]].assign(game_date=pd.to_datetime(table.game_date))
    path = tmp_path / "spadl.h5"
    games.drop_duplicates().to_hdf(path, key="games", format=options.get("format"))
    table[["player_id", "player_name"]].drop_duplicates().to_hdf(path, key="players", **options)
    for game_id, game in table.groupby("game_id"):
        game = game.drop(columns=["home_team_id", "game_date", "player_name"])
        game.astype({"original_event_id": str}).to_hdf(
            path, key=f"actions/game_{game_id}", **options
        )
    table[["start_x"]].to_hdf(tmp_path / "features.h5", key="game_1")
    dataset = load(tmp_path)
    assert_same_actions(dataset, clean)
    assert dataset.infos[0].kickoff == "2030-08-01T15:00:00"
    assert dataset[0].players["name"][0].startswith("Gündoğan")


@pytest.mark.filterwarnings("ignore::pandas.errors.PerformanceWarning")
def test_an_hdf5_store_runs_no_code(table, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    table.assign(note=Trap()).to_hdf(tmp_path / "spadl.h5", key="actions/game_1")
    with pytest.raises(PitchMambaError, match=r"asks to run \w+\.mkdir"):
        load(tmp_path / "spadl.h5")
    assert not (tmp_path / "sprung").exists()


def test_tables_that_name_no_provider_share_no_players(table, folders, tmp_path):
    def nameless(seed):
        folder = simulate(tmp_path / str(seed), 5, 3, seed, "spadl")
        return pl.read_csv(folder / "actions.csv").drop("provider")

    def strangers(table):
        return table.with_columns(pl.col("team_id", "home_team_id", "player_id") + 5000)

    own, other = nameless(1), nameless(2)
    run = train(own, tmp_path / "run", [*QUICK, "graph.min_actions=1"], report=False)
    run = load_run(run, anyway=True)
    assert_same_forecasts(predict(run, other), predict(run, strangers(other)))
    shared = predict(run, load(other, provider="spadl"))
    assert abs(forecasts(shared) - forecasts(predict(run, other))).max() > 1e-3
    # A table that holds a match of the run's is the run's own table, however it has grown.
    grown = predict(run, pl.concat([own, other]))
    assert_same_forecasts(
        grown.filter(pl.col("game_id") >= 30000).sort("game_id", "action_id"), shared
    )


def test_line_ups_of_ones_own(table, season, tmp_path):
    sheet = season[0].players.select(
        "team_id",
        "player_id",
        starter=pl.when("starter").then(pl.lit("yes")).otherwise(pl.lit("no")),
    )
    number = pl.col("player_id").cast(int) % 100
    sheet = sheet.with_columns(
        game_id=20000,
        role=pl.when(number == 1).then(pl.lit("GK")),
        minute_out=pl.when(number == 10).then(49),
        minute_in=pl.when(number == 12).then(49),
    )
    table.to_csv(tmp_path / "actions.csv")
    sheet.write_csv(tmp_path / "line-ups.csv")
    match = load(tmp_path)[0]
    assert match.changes.equals(season[0].changes)
    assert match.players.filter(role_id=spadl.GOALKEEPER).height == 2


def test_text_ids_stay_text_and_never_become_formulas(table, run, tmp_path):
    from pitchmamba.pipeline.inference.table import write_tables

    predictions = predict(
        run,
        table.assign(
            game_id="00" + table.game_id.astype(str), player_id="=A" + table.player_id.astype(str)
        ),
    )
    assert predictions["game_id"][0] == "0020000"
    assert predictions["team_id"].dtype == pl.Int64
    write_tables([predictions], tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["player_id"].str.starts_with("'=A").all()


def second_half_turned(t):
    late = t.period_id == 2
    t = t.assign(type_id=t.type_id.mask(t.type_id == 1, 11))  # more shots to judge by
    return t.assign(
        **{c: t[c].mask(late, (105 if c.endswith("x") else 68) - t[c]) for c in spadl.PLACES}
    )


REFUSED = {
    "provider's units": lambda t: t.assign(start_y=t.start_y / 0.68),
    "never above 1.5": lambda t: t.assign(**{c: t[c] / 105 for c in spadl.PLACES}),
    "milliseconds": lambda t: t.assign(time_seconds=t.time_seconds * 1000),
    "minutes": lambda t: t.assign(time_seconds=t.time_seconds / 60),
    "since the period began, not the match": lambda t: t.assign(
        time_seconds=t.time_seconds + 2890 * (t.period_id - 1)
    ),
    "no less than that of the action before": lambda t: t.assign(
        time_seconds=t.time_seconds.mask(t.index == 99, 1)
    ),
    "row 4: type_id is '99', expected one of SPADL's": lambda t: t.assign(
        type_id=t.type_id.mask(t.index == 2, 99)
    ),
    "no other action": lambda t: t.assign(action_id=t.action_id // 2),
    "home_team_id is missing": lambda t: t.drop(columns="home_team_id"),
    "face the wrong way": second_half_turned,
    "most shots": lambda t: flipped(t).assign(
        **{c: (105 if c.endswith("x") else 68) - flipped(t)[c] for c in spadl.PLACES}
    ),
    "expected two": lambda t: t.assign(team_id=t.team_id.mask(t.index == 2, 77)),
    "lacks start_x": lambda t: t.drop(columns="start_x"),
    "spreadsheet has rounded it": lambda t: t.assign(player_id="1.23E+11"),
    "year first": lambda t: t.assign(game_date="01/02/2024"),
    "ties cannot be sorted": lambda t: t.assign(time_seconds=t.time_seconds // 5 * 5).drop(
        columns="action_id"
    )[::-1],
    "holds no actions": lambda t: t[:0],
    "limit for a match": lambda t: t.assign(player_id=t.index + 1),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_could_be_misread_is_refused(cause, table, tmp_path):
    (path := tmp_path / "actions.csv").write_text(csv(REFUSED[cause](table)), encoding="utf-8")
    with pytest.raises(PitchMambaError, match=cause) as error:
        load(path)
    assert "actions.csv" in str(error.value)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (path := tmp_path / "actions.csv").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(PitchMambaError, match="limit is 4 GiB"):
        load(path)
