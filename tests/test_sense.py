"""The one check of football sense, on matches made to break each rule."""

from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import most_on_the_pitch

from pitchmamba.data import PitchMambaError, load, spadl
from pitchmamba.data.build import build_match
from pitchmamba.data.match import MatchInfo
from pitchmamba.data.sense.direction import facing_right

INFO = MatchInfo("test", "1", "1", "2", "memory")


def timeline(*clocks):
    rows = [
        (period, float(seconds), "1", player, 50.0, 30.0, 60.0, 30.0, 0, 1, 0)
        for period, seconds, player in clocks
    ]
    return pl.DataFrame(
        rows,
        [
            "period_id",
            "time_seconds",
            "team_id",
            "player_id",
            *spadl.PLACES,
            "type_id",
            "result_id",
            "bodypart_id",
        ],
        orient="row",
    )


@pytest.mark.parametrize(
    ("minute", "first_action"), [(20, 1), (45, 3), (46, 3), (60, 4), (70, 5), (100, 5)]
)
def test_when_a_substitution_applies(minute, first_action):
    """From second 60·m, from the second half, or as soon as the new player acts."""
    actions = timeline(
        (1, 1199, "a"), (1, 1200, "a"), (1, 2800, "a"), (2, 1, "a"), (2, 900, "a"), (2, 1450, "new")
    )
    players = pl.DataFrame(
        {"team_id": "1", "player_id": ["a", "old", "new"], "starter": [True, True, False]}
    )
    changes = pl.DataFrame(
        {"team_id": "1", "minute": [minute], "player_out": "old", "player_in": "new"}
    )
    match = build_match(MatchInfo("test", "1", "1", "2", "memory"), actions, players, changes)
    assert match.changes.rows() == [(first_action, "1", "old", "new")]


def squad(starters=11):
    names = [str(n) for n in range(16)]
    return pl.DataFrame({"team_id": "1", "player_id": names, "starter": np.arange(16) < starters})


def changes(*rows):
    return pl.DataFrame(rows, ["player_out", "player_in", "minute"], orient="row").with_columns(
        team_id=pl.lit("1")
    )


@given(
    st.lists(st.integers(0, 15), min_size=1, max_size=80),
    st.sampled_from([0, 9, 11, 16]),
    st.lists(
        st.tuples(*[st.none() | st.integers(0, 15).map(str)] * 2, st.integers(0, 40)), max_size=6
    ),
)
def test_whatever_a_feed_says_the_actor_plays_and_no_more_than_eleven_do(actors, starters, stated):
    actions = timeline(*((1, 30 * n, str(actor)) for n, actor in enumerate(actors)))
    assert most_on_the_pitch(build_match(INFO, actions, squad(starters), changes(*stated))) <= 11


def test_a_substitute_whom_no_sheet_names_replaces_who_has_gone_quiet():
    players = [*range(11)] * 3 + [n for n in range(11) if n != 4] * 2 + [12]
    match = build_match(
        INFO, timeline(*((1, 9 * n, str(p)) for n, p in enumerate(players))), squad()
    )
    assert match.changes.rows() == [(len(players) - 1, "1", "4", "12")]
    assert match.info.repairs == {"substitution inferred from who acts": 1}


@pytest.mark.parametrize("enters", ["12", None])
def test_a_player_who_acts_just_after_his_minute_is_back_for_that_action(enters):
    actions = timeline((1, 1, "1"), (1, 62, "2"), (1, 64, "3"), (1, 66, "2"))
    match = build_match(INFO, actions, squad(), changes(("3", enters, 1)))
    assert match.changes.drop("team_id").rows() == [
        (1, "3", enters),
        (2, enters, "3"),
        (3, "3", enters),
    ]


def test_a_running_clock_is_mended_if_it_starts_at_the_kick_off_and_else_refused():
    match = build_match(INFO, timeline((2, 2701, "a"), (2, 2750, "a")))
    assert match.actions["time_seconds"].to_list() == [1, 50]
    assert match.info.doubts == ["period 1 has no actions"]
    with pytest.raises(PitchMambaError, match="since the period began, not the match"):
        build_match(INFO, timeline((2, 2890, "a"), (2, 2900, "a")))


def test_a_save_and_an_own_goal_belong_at_the_teams_own_end():
    actions = timeline((1, 1, "a"), (1, 2, "a"), (1, 3, "a")).with_columns(
        type_id=pl.Series(spadl.type_ids("keeper_save", "bad_touch", "throw_in")),
        result_id=pl.Series([1, spadl.OWNGOAL, 1]),
        start_x=pl.Series([85.0, 100, 50]),
        start_y=pl.Series([34.0, 30, 30]),
    )
    match = build_match(MatchInfo("test", "1", "1", "2", "memory", stated_score=(1, 1)), actions)
    assert match.actions["start_x", "start_y"].rows() == [(2, 34), (5, 38), (50, 30)]
    assert match.info.repairs["throw-in from an impossible place left as logged"] == 1
    assert match.info.doubts == [
        "the actions, which end in minute 1, give a score of 0-1, but the file states 1-1"
    ]


@pytest.mark.parametrize("home_attacks_right", [True, False])
@pytest.mark.parametrize("kick_off_goes", [-20, 20])
def test_direction_on_one_map_is_right_and_is_the_pasts_apart_from_derived_rows(
    season, home_attacks_right, kick_off_goes
):
    match, home = season[0], season[0].info.home_team_id
    second = pl.col("action_id") == 1
    true = match.actions.with_columns(
        start_x=pl.when(second).then(52.5 + kick_off_goes).otherwise("start_x"),
        team_id=pl.when(second).then(pl.lit(home)).otherwise("team_id"),
    )
    left = ((pl.col("team_id") == home) == (pl.col("period_id") == 1)) != home_attacks_right
    logged = true.with_columns(spadl.turned(left, *spadl.PLACES))
    whole = facing_right(logged, home, {}, Counter())
    np.testing.assert_allclose(whole["start_x"], true["start_x"], atol=1e-9)
    assert whole["derived"].sum() == 2 or kick_off_goes > 0
    for rows in range(1, true.height, 7):
        same = (
            facing_right(logged[:rows], home, {}, Counter())["start_x"] == whole["start_x"][:rows]
        )
        assert (same | whole["derived"][:rows]).all()


def test_the_first_rows_of_a_table_are_right_in_either_layout_or_refused(folders):
    table = pl.read_csv(folders["spadl"] / "actions.csv").filter(game_id=20000)
    flipped = table.with_columns(
        spadl.turned(pl.col("team_id") != pl.col("home_team_id"), *spadl.PLACES)
    )
    for rows in range(2, 30):
        for layout in (table, flipped):
            np.testing.assert_allclose(
                load(layout[:rows])[0].actions["start_x"], flipped["start_x"][:rows], atol=1e-9
            )
