"""The Wyscout reader."""

import polars as pl
from support import edited

from pitchmamba.data import load, spadl

EVENTS, MATCHES = "events_Simulated.json", "matches_Simulated.json"


def test_a_real_tournament(real_data):
    folder = real_data("wyscout-world-cup")
    dataset = load(folder)
    final = dataset[-1]
    assert (len(dataset), final.info.title) == (64, "France v Croatia")
    assert (
        final.actions.filter(pl.col("type_id").is_in(spadl.SHOTS), result_id=spadl.SUCCESS).height
        == 5
    )
    assert final.actions.filter(result_id=spadl.OWNGOAL).height == 1
    assert "K. Mbappé" in final.players["name"]
    assert dataset.repairs["shoot-out action dropped"] > 0
    assert all(info.score == info.stated_score for info in dataset.infos)
    # The one half that Wyscout itself logged backwards.
    assert {i.title: i.doubts for i in dataset.infos if i.doubts} == {
        "Spain v Russia": ["in period 1, team 14358 is logged as playing the wrong way"]
    }
    saves = pl.concat(match.actions for match in dataset).filter(type_id=spadl.KEEPER_SAVE)
    assert saves.height > 300
    assert saves["start_x"].max() < 5


def test_what_later_rows_decide_is_not_known_when_the_action_ends(season):
    actions = pl.concat(match.actions for match in season)
    assert actions.filter(result_id=spadl.OFFSIDE)["known_result_id"].unique().to_list() == [
        spadl.FAIL
    ]
    assert actions.filter(type_id=spadl.GOAL_KICK)["known_result_id"].unique().to_list() == [None]
    assert actions.filter(type_id=spadl.CLEARANCE)["known_end_x"].unique().to_list() == [None]
    assert actions["recipient_id"].count() == 0 < actions["receiver_id"].count()


def test_both_duels_before_a_ball_out_are_marked_as_derived(folders, tmp_path):
    def duels(events):
        first = events[5]
        other = next(e for e in events if e["teamId"] != first["teamId"])
        first.update(eventId=1, subEventId=11, tags=[])
        tackle = first | {"id": 1, "subEventId": 12, "tags": [{"id": 1601}, {"id": 1801}]}
        tackle |= {"teamId": other["teamId"], "playerId": other["playerId"]}
        events[6:6] = [tackle, tackle | {"id": 2, "eventId": 5, "subEventId": 50, "tags": []}]

    rows = load(edited(folders["wyscout"], tmp_path / "data", EVENTS, duels))[0].actions.filter(
        "derived"
    )
    assert rows.select("type_id", "known_result_id").rows() == [(0, None), (9, spadl.SUCCESS)]


def test_quirks_are_repaired_and_counted(folders, tmp_path):
    def quirks(events):
        events[3]["playerId"] = 0
        events[4]["positions"][0]["y"] = 101
        events[5].update(eventId=8, subEventId=80, positions=[{"x": 90, "y": 10}, {"x": 0, "y": 0}])
        events[6]["tags"].append({"id": 1701})
        events.append(events[7])

    def sheets(matches):
        for team in matches[0]["teamsData"].values():
            team["formation"]["substitutions"] = "null"
        matches.append(matches[0] | {"wyId": 1})

    folder = edited(
        edited(folders["wyscout"], tmp_path / "data", EVENTS, quirks),
        tmp_path / "data",
        MATCHES,
        sheets,
    )
    edited(
        folder,
        folder,
        "players.json",
        lambda players: players[0].update(shortName="Agu\\u00e9ro Ñ"),
    )
    dataset = load(folder)
    for cause in (
        "action by an unknown player",
        "coordinate outside the pitch clipped",
        "repeated event dropped",
        "listed match without events skipped",
    ):
        assert dataset.repairs[cause] == 1
    match = dataset[0]
    assert match.actions.filter(type_id=1, start_x=94.5)["end_x"].to_list() == [None]
    assert match.changes["player_in"][0] is None
    assert match.players["name"][0] == "Aguéro Ñ"


def test_a_goal_straight_from_a_corner_or_seen_only_by_the_keeper_counts(folders, tmp_path):
    def goals(events):
        events[3].update(eventId=3, subEventId=30, tags=[{"id": 101}, {"id": 1801}])
        events[9].update(eventId=8, subEventId=85, tags=[{"id": 1802}])
        keeper = next(e for e in events if e["teamId"] != events[9]["teamId"])
        beaten = {"eventId": 9, "subEventId": 90, "tags": [{"id": 101}, {"id": 1802}]}
        events[10].update(beaten, teamId=keeper["teamId"])
        events[10]["eventSec"] = events[9]["eventSec"] + 1

    before = load(folders["wyscout"]).infos[0]
    match = load(edited(folders["wyscout"], tmp_path / "data", EVENTS, goals))[0]
    assert sum(match.info.score) == sum(before.score) + 2
    rows = match.actions[[3, 9]].select("type_id", "result_id", "derived").rows()
    assert rows == [(13, spadl.SUCCESS, False), (11, spadl.SUCCESS, True)]


def test_both_versions_of_the_api_give_the_same_match(real_data):
    old, new = (load(real_data("samples") / f"wyscout-v{version}")[0] for version in (2, 3))
    both = old.actions.join(new.actions, on=["original_event_id", "type_id"])
    assert both.height > 0.99 * old.actions.height
    assert (both["result_id"] == both["result_id_right"]).mean() > 0.98
    passes = both.filter(pl.col("type_id").is_in(spadl.PASSES) & ~pl.col("derived"))
    assert (passes["end_x"] - passes["end_x_right"]).abs().max() < 1e-6
