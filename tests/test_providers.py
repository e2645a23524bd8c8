"""Facts of each provider's real samples: those that ship with kloppy, and the ``samples`` data set."""

import csv
import json
import warnings
from collections import Counter
from xml.etree import ElementTree

import kloppy
import numpy as np
import polars as pl
import pytest
from kloppy import datafactory, impect, metrica, sportec, statsbomb, statsperform, wyscout
from polars.testing import assert_frame_equal
from support import SAMPLES, assert_same_forecasts, most_on_the_pitch

from pitchmamba.data import load, spadl
from pitchmamba.data.match import OPENING, OUTCOME
from pitchmamba.pipeline import audit, predict

SPORTEC = "sportec/DFL_03_02_events_raw_DFL-COM-000001_DFL-MAT-J03WMX.xml"
METRICA_1, METRICA_3 = (
    f"metrica/Sample_Game_{n}/Sample_Game_{n}_{k}"
    for n, k in ((1, "RawEventsData.csv"), (3, "events.json"))
)
SKILLCORNER = "skillcorner/matches/2011166/2011166_dynamic_events.csv"
F24, MA3 = "opta-f24/f24-23-2018-1009316-eventdetails.xml", "opta-ma3/ma3_bl2020-21-0000000066.json"
#: The home and the away team's goals. kloppy's authors added some to their two excerpts.
SCORES = {
    "statsbomb_3788741_event.json": (0, 3),
    "wyscout_events_v2.json": (3, 2),
    "wyscout_events_v3.json": (3, 0),
    "statsperform_event_ma3.xml": (2, 1),
    "opta_f24.xml": (1, 2),
    "impect_events.json": (5, 2),
    "datafactory_events.json": (4, 2),
    "sportec_events.xml": (2, 0),
    "metrica_events.json": (0, 2),
    "wyscout-v2/v2_response.json": (1, 0),
    "wyscout-v3/v3_response.json": (1, 0),
    "statsbombpy/liverpool2015-08-09.csv": (0, 1),
    "whoscored/1005916.json": (1, 3),
    "impect/events/events_122993.json": (1, 1),
    F24: (2, 1),
    MA3: (2, 2),
    SPORTEC: (1, 2),
    METRICA_1: (3, 1),
    METRICA_3: (0, 2),
    SKILLCORNER: (2, 3),
}


@pytest.fixture
def sample(real_data):
    return lambda name: real_data("samples") / name if "/" in name else SAMPLES / name


@pytest.mark.parametrize("name", SCORES)
def test_football_sense_and_a_clean_audit(name, sample, run):
    dataset = load(sample(name))
    match, shots = dataset[0], dataset[0].actions.filter(pl.col("type_id").is_in(spadl.SHOTS))
    assert match.info.score == SCORES[name]
    assert most_on_the_pitch(match) <= 11
    assert (match.actions.filter(result_id=spadl.OWNGOAL)["start_x"] < 30).all()
    assert (match.actions.filter(type_id=spadl.KEEPER_SAVE)["start_x"] < 20).all()
    if match.actions.height > 100:
        assert (
            shots.group_by("team_id", "period_id").agg(pl.col("start_x").median())["start_x"].min()
            > 75
        )
        assert not [doubt for doubt in match.info.doubts if "metadata" not in doubt]
    assert audit(run, dataset, moments=1).findings == []


def read(path):
    return json.loads(path.read_bytes())


def opta(events):
    """From each event's type, outcome and qualifiers."""
    kinds = {
        3: "take_on",
        7: "tackle",
        8: "interception",
        74: "interception",
        12: "clearance",
        41: "keeper_punch",
        52: "keeper_pick_up",
    }
    for kind, succeeded, has in events:
        yield from [kinds[kind]] if kind in kinds else []
        yield from ["passes"] * (kind in (1, 2)) + ["completed"] * (kind == 1 and succeeded)
        yield from ["shots"] * (kind in (13, 14, 15, 16)) + ["offside"] * (kind == 2)
        yield from ["foul"] * (kind == 4 and not succeeded) + ["throw_in"] * (
            kind == 1 and 107 in has
        )
        yield from ["interception" if 94 in has else "keeper_save"] * (kind == 10)


def sportec_counts(path):
    for event in ElementTree.parse(path).iter("Event"):
        tags, facts = (
            [n.tag for n in event.iter()][1:],
            {k: v for n in event.iter() for k, v in n.items()},
        )
        named = {
            "Play": "passes",
            "ShotAtGoal": "shots",
            "Foul": "foul",
            "SavedShot": "keeper_save",
        }
        yield from (word for tag, word in named.items() if tag in tags)
        yield from {
            ("Play", "Cross"): ["cross"],
            ("CornerKick", "Play", "Cross"): ["corner_crossed"],
        }.get(tuple(tags), [])
        yield from ["interception"] * (facts.get("Type") == "InterceptedBall")
        yield from ["clearance"] * (facts.get("DefensiveClearance") == "true")
        duel = facts.get("Type") == "ground" and facts["WinnerResult"] not in (
            "fouled",
            "dribbledAround",
        )
        yield from ["tackle"] * duel


def metrica_counts(events):
    for kind, words in events:
        yield from ["shots"] * (kind == "SHOT") + ["dribble"] * (kind == "CARRY")
        yield from ["keeper_save"] * (kind == "RECOVERY" and "SAVED" in words)
        yield from ["interception"] * (
            kind == "RECOVERY" and ("INTERCEPTION" in words or "BLOCKED" in words)
        )
        yield from ["foul"] * ("FAULT-LOST" in words or "HAND BALL" in words)
        yield from ["throw_in"] * ("THROW IN" in words) + ["yellow_card"] * (kind == "CARD")


def metrica_words(subtypes):
    return "-".join(
        each["name"]
        for each in (subtypes if isinstance(subtypes, list) else [subtypes] if subtypes else [])
    )


def rows(path):
    return csv.DictReader(path.read_text(encoding="utf-8").splitlines())


def by_table(words, table):
    return (table[word] for word in words if word in table)


#: What each raw file logs, counted without any of our code.
RAW = {
    F24: lambda p: opta(
        (int(e.get("type_id")), e.get("outcome") == "1", {int(q.get("qualifier_id")) for q in e})
        for e in ElementTree.parse(p).iter("Event")
    ),
    MA3: lambda p: opta(
        (e["typeId"], bool(e.get("outcome")), {q["qualifierId"] for q in e.get("qualifier", ())})
        for e in read(p)["liveData"]["event"]
    ),
    "whoscored/1005916.json": lambda p: opta(
        (
            e["type"]["value"],
            bool(e["outcomeType"]["value"]),
            {q["type"]["value"] for q in e["qualifiers"]},
        )
        for e in read(p)["events"]
    ),
    SPORTEC: sportec_counts,
    METRICA_1: lambda p: metrica_counts((row["Type"], row["Subtype"]) for row in rows(p)),
    METRICA_3: lambda p: metrica_counts(
        (e["type"]["name"], metrica_words(e["subtypes"])) for e in read(p)["data"]
    ),
    "impect/events/events_122993.json": lambda p: by_table(
        (e["actionType"] for e in read(p)),
        dict.fromkeys(
            ("PASS", "KICK_OFF", "THROW_IN", "CORNER", "FREE_KICK", "GOAL_KICK"), "passes"
        )
        | dict.fromkeys(("INTERCEPTION", "BLOCK"), "interception")
        | {
            "SHOT": "shots",
            "FOUL": "foul",
            "GROUND_DUEL": "tackle",
            "DRIBBLE": "dribble",
            "GK_SAVE": "keeper_save",
        },
    ),
    SKILLCORNER: lambda p: by_table(
        (row["end_type"] for row in rows(p)),
        {
            "pass": "passes",
            "shot": "shots",
            "clearance": "clearance",
            "foul_committed": "foul",
            "direct_regain": "tackle",
        },
    ),
    "datafactory_events.json": lambda p: by_table(
        (group for group, events in read(p)["incidences"].items() for _ in events),
        {
            "clearances": "clearance",
            "stealings": "tackle",
            "fouls": "foul",
            "goalkick": "goalkick",
            "throwIn": "throw_in",
        },
    ),
    "wyscout-v3/v3_response.json": lambda p: by_table(
        (
            word
            for e in read(p)["events"]
            for word in (e["type"]["primary"], *e["type"]["secondary"])
        ),
        {
            "shot": "shots",
            "foul": "foul",
            "cross": "cross",
            "goal_kick": "goalkick",
            "save": "keeper_save",
            "sliding_tackle": "tackle",
        },
    ),
    "statsbombpy/liverpool2015-08-09.csv": lambda p: by_table(
        (
            word
            for row in rows(p)
            for word in (row["type"], row["duel_type"], row["foul_committed_card"])
        ),
        {
            "Shot": "shots",
            "Carry": "dribble",
            "Tackle": "tackle",
            "Dribble": "take_on",
            "Yellow Card": "yellow_card",
        },
    ),
}


@pytest.mark.parametrize("name", RAW)
def test_every_action_of_the_raw_file_survives(name, sample):
    raw, actions = Counter(RAW[name](sample(name))), load(sample(name))[0].actions
    ours = Counter(spadl.TYPES[kind] for kind in actions["type_id"])
    ours += Counter(spadl.RESULTS[result] for result in actions["result_id"])
    passes = actions.filter(pl.col("type_id").is_in(spadl.PASSES))
    ours |= Counter(passes=passes.height, completed=passes.filter(result_id=spadl.SUCCESS).height)
    ours["shots"] = actions["type_id"].is_in(spadl.SHOTS).sum()
    assert len(raw) >= 5
    assert {word: ours[word] for word in raw} == raw


def cut_short(path, target, share):
    """The file as it stood after that share of its events."""
    if path.suffix == ".csv":
        lines = path.read_text(encoding="utf-8").splitlines(True)
        return target.write_text("".join(lines[: 2 + int(share * len(lines))]), encoding="utf-8")
    if path.suffix == ".xml":
        tree = ElementTree.parse(path)
        parent = next(node for node in tree.iter() if node.find("Event") is not None)
        del parent[5 + int(share * len(parent)) :]
        return tree.write(target)
    document = events = read(path)
    while isinstance(events, dict):
        events = next(
            events[key] for key in ("liveData", "event", "events", "data") if key in events
        )
    del events[5 + int(share * len(events)) :]
    return target.write_text(json.dumps(document))


@pytest.mark.parametrize(
    "name",
    [
        n
        for n in SCORES
        if not n.startswith(("opta_", "sportec_", "dataf", "statsbombpy", "statsp"))
    ],
)
def test_a_file_cut_at_any_event_gives_the_same_earlier_rows(name, sample, tmp_path):
    dataset = load(path := sample(name))
    whole = dataset[0]
    for partner in dataset.inputs - {path}:
        (tmp_path / partner.name).symlink_to(partner)
    for share in (0.002, 0.11, 0.53):
        cut_short(path, tmp_path / path.name, share)
        cut = load(tmp_path / path.name)[0].actions
        # SkillCorner's last spell may have had an opponent's row within it.
        size = cut.height - (3 if name == SKILLCORNER else 0)
        settled = ~whole.actions["derived"][:size]
        for columns, upto in (([*OPENING, *OUTCOME], size), (["result_id", "end_x"], size - 1)):
            ours, theirs = (
                a[columns][: max(upto, 0)].filter(settled[: max(upto, 0)])
                for a in (cut, whole.actions)
            )
            assert_frame_equal(ours, theirs)


KLOPPY = {
    "statsbomb_15986_event.json": lambda p: statsbomb.load(
        p, SAMPLES / "statsbomb_15986_lineup.json"
    ),
    "statsperform_event_ma3.json": lambda p: statsperform.load_event(
        SAMPLES / "statsperform_event_ma1.json", p
    ),
    "impect/events/events_122993.json": lambda p: impect.load(
        p, p.parents[1] / "lineups/lineups_122993.json", coordinates="impect"
    ),
    SPORTEC: lambda p: sportec.load_event(p, next(p.parent.glob("*matchinformation*"))),
    # kloppy keeps no roles or substitutions of these, so only their actions are the same.
    "wyscout_events_v3.json": wyscout.load,
    "datafactory_events.json": datafactory.load,
    "metrica_events.json": lambda p: metrica.load_event(p, SAMPLES / "epts_metrica_metadata.xml"),
}


@pytest.mark.parametrize("name", KLOPPY)
def test_a_kloppy_data_set_equals_its_files(name, sample, run):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ours, files = load(KLOPPY[name](sample(name))), load(sample(name))
    assert_frame_equal(ours[0].actions, files[0].actions)
    assert ours.infos[0].fingerprint == files.infos[0].fingerprint
    if name in list(KLOPPY)[:4]:
        assert_same_forecasts(predict(run, ours), predict(run, files))


def test_kloppys_360_frames_are_those_of_the_files():
    paths = [SAMPLES / f"statsbomb_3788741_{kind}.json" for kind in ("event", "lineup", "360")]
    ours, files = (load(data)[0] for data in (statsbomb.load(*paths), paths[0]))
    passes = files.actions.filter(type_id=0)["action_id"].to_list()
    centres = [
        match.positions.filter(pl.col("action_id").is_in(passes))
        .group_by("action_id", "kind")
        .agg(pl.col("x", "y").mean())
        for match in (ours, files)
    ]
    both = centres[1].join(centres[0], on=["action_id", "kind"])
    assert both.height > 0.99 * centres[1].height > 2000
    assert (both["x"] - both["x_right"]).abs().quantile(0.98) < 0.01
    assert ours.positions["player_id"].count() == 0


def test_a_kloppy_data_set_without_raw_events():
    dataset = statsbomb.load(
        SAMPLES / "statsbomb_15986_event.json", SAMPLES / "statsbomb_15986_lineup.json"
    )
    dataset.metadata.provider = kloppy.domain.Provider.OTHER
    ours, files = load(dataset)[0], load(SAMPLES / "statsbomb_15986_event.json")[0]
    assert ours.info.score == files.info.score
    both = ours.actions.join(files.actions, on=["original_event_id", "type_id"])
    assert both.height > 0.95 * files.actions.height
    assert np.abs(both["start_x"] - both["start_x_right"]).max() < 3
    assert set(ours.changes["player_in"]) == set(files.changes["player_in"])


def test_a_skillcorner_goal_from_a_penalty_shows_in_the_kick_off(sample, tmp_path):
    table = pl.read_csv(sample(SKILLCORNER), infer_schema=False)
    scored = pl.col("event_id") == "8_47"
    after = pl.when(scored).then(pl.lit("penalty_for")).otherwise("game_interruption_after")
    ended = pl.when(scored).then(pl.lit("foul_suffered")).otherwise("end_type")
    match = load(table.with_columns(game_interruption_after=after, end_type=ended))[0]
    assert sorted(match.info.score) == [2, 3]
    assert match.actions.filter(type_id=spadl.TYPES.index("shot_penalty"))["start_x"].to_list() == [
        94
    ]
