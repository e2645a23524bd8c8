"""Our converters against socceraction's, and its tables against the raw files."""

import json
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import SAMPLES, assert_same_forecasts

from pitchmamba.data import load, spadl
from pitchmamba.pipeline import predict

pytest.importorskip("socceraction", reason="needs socceraction, which needs Python 3.12 or older")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::UserWarning")


def wyscout_tables(folder, games):
    """socceraction's actions and player_games for these matches."""
    from socceraction.data.wyscout.loader import _convert_events, _get_minutes_played
    from socceraction.spadl.wyscout import convert_to_actions

    events, sheets = (
        json.loads(next(folder.glob(f"{kind}_*")).read_text()) for kind in ("events", "matches")
    )
    for info in games:
        game = int(info.game_id)
        raw = [event for event in events if event["matchId"] == game]
        table = _convert_events(pd.DataFrame(raw).assign(eventName="", subEventName=""))
        teams = next(sheet for sheet in sheets if sheet["wyId"] == game)["teamsData"]
        home = int(info.home_team_id)
        actions = convert_to_actions(table, home).assign(home_team_id=home)
        yield actions, _get_minutes_played(teams, raw).assign(game_id=game)


def statsbomb_table(file, home, fidelity):
    from socceraction.data.statsbomb.loader import _flatten_id
    from socceraction.spadl.statsbomb import convert_to_actions

    events = pd.DataFrame(map(_flatten_id, json.loads(file.read_text(encoding="utf-8"))))
    events = events.rename(columns={"id": "event_id", "period": "period_id"}).assign(game_id=1)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return convert_to_actions(events, int(home), fidelity, fidelity).assign(
            home_team_id=int(home)
        )


def assert_agree(match, theirs, start_m=1e-6):
    """But for the corrections that the docs list."""
    from socceraction.spadl import play_left_to_right

    theirs = play_left_to_right(theirs, theirs.home_team_id.iloc[0])
    theirs = theirs[theirs.original_event_id.notna() & (theirs.period_id < 5)]
    theirs = pl.from_pandas(theirs.astype({"original_event_id": str})).sort(
        "original_event_id", "type_id"
    )
    known = pl.col("original_event_id").is_in(theirs["original_event_id"].to_list())
    assert match.actions.filter(~known)["type_id"].is_in([spadl.KEEPER_SAVE]).all()
    ours = match.actions.filter(known).sort("original_event_id", "type_id")
    assert ours["original_event_id"].equals(theirs["original_event_id"])
    assert (ours["player_id"].cast(int).fill_null(0) == theirs["player_id"]).all()
    for column in (
        "period_id",
        "time_seconds",
        "type_id",
        "result_id",
        "bodypart_id",
        *spadl.PLACES,
    ):
        compared = ours[column].is_not_null() & (
            ours["logged_x"].is_null() | (column not in spadl.PLACES)
        )
        if column.startswith("end"):  # a clearance ends at the next action, which may be a save
            compared &= ours["type_id"] != spadl.CLEARANCE
        assert compared.mean() > 0.9
        np.testing.assert_allclose(
            ours[column].filter(compared),
            theirs[column].filter(compared),
            atol=start_m if column.startswith("start") else 1e-6,
        )


def test_vocabularies_are_socceractions():
    from socceraction.spadl import config

    ours = [list(names) for names in (spadl.TYPES, spadl.RESULTS, spadl.BODYPARTS)]
    assert ours == [config.actiontypes, config.results, config.bodyparts]


def test_a_simulated_wyscout_season(folders, season):
    for match, (actions, _) in zip(
        season, wyscout_tables(folders["wyscout"], season.infos[:2]), strict=False
    ):
        assert_agree(match, actions)


def test_a_real_wyscout_tournament_and_its_tables_with_line_ups(real_data):
    dataset = load(folder := real_data("wyscout-world-cup"))
    dataset = dataset.subset(dataset.entries[49::4])  # knock-outs, with extra time
    actions, line_ups = zip(*wyscout_tables(folder, dataset.infos), strict=True)
    for match, theirs in zip(dataset, actions, strict=True):
        assert_agree(match, theirs)
    tables = load([pd.concat(actions), pd.concat(line_ups)], provider="wyscout")
    for raw in dataset:
        table = tables.match(raw.info.game_id)
        assert table.info.fingerprint == raw.info.fingerprint
        assert set(table.changes["player_in"]) == set(raw.changes["player_in"])
        np.testing.assert_allclose(
            table.changes["action_id"].max(), raw.changes["action_id"].max(), atol=25
        )


@pytest.mark.parametrize("name", ["statsbomb_3788741_event.json", "statsbomb_15986_event.json"])
def test_real_statsbomb_matches(name):
    match = load(SAMPLES / name)[0]
    fine = (match.actions["start_x"] / 0.875 % 1 - 0.5).abs().max() > 0.01
    theirs = statsbomb_table(SAMPLES / name, match.info.home_team_id, 1 + fine)
    # On the old grid only shots and saves have decimals, and we round their starts too.
    assert_agree(match, theirs, start_m=1e-6 if fine else 0.44)


def test_predictions_join_socceractions_own_frame(folders, season, run):
    ((actions, line_ups),) = wyscout_tables(folders["wyscout"], season.infos[:1])
    assert actions.original_event_id.isna().any()
    table = predict(run, [actions, line_ups])
    joined = table.join(
        pl.from_pandas(actions.astype({"original_event_id": float})), on=["game_id", "action_id"]
    )
    assert joined.height == table.height
    assert (joined["original_event_id"] == joined["original_event_id_right"]).all()
    assert set(table["split"]) == {"train"}
    roles = season[0].players.select(
        "player_id", role=pl.col("role_id").replace_strict(dict(enumerate(spadl.ROLES)))
    )
    named = line_ups.merge(roles.cast({"player_id": int}).to_pandas())
    early = pl.col("period_id") == 1
    assert_same_forecasts(
        predict(run, [actions, named]).filter(early),
        predict(run, season.subset(season.entries[:1])).filter(early),
        atol=0.02,
    )
