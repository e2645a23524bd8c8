"""Ratings, recruitment and the opposition report."""

import dataclasses
import shutil

import numpy as np
import polars as pl
import pytest

from pitchmamba import PitchMambaError, embeddings, load, load_run, ratings, scout, similar, what_if
from pitchmamba.data.simulator import League
from pitchmamba.data.simulator.engine import HABITS
from pitchmamba.pipeline.inspection.ledger import GROUPS
from pitchmamba.pipeline.inspection.shrinkage import shrunk


def test_the_parts_add_up_and_a_short_tournament_is_rated(shipped, season):
    table = ratings(shipped, season)
    for parts in (("choice", "execution", "getting_free"), GROUPS):
        np.testing.assert_allclose(
            table.select(*parts).sum_horizontal(), table["value_per_90"], atol=1e-9
        )
    assert (
        table.height > 50
        and table["value_per_90"]
        .is_between(table["value_per_90_low"], table["value_per_90_high"])
        .all()
    )
    by_role = dict(table.group_by("role").agg(pl.col("getting_free").mean()).rows())
    assert by_role["forward"] > by_role["defender"] > 0
    assert table["getting_free_reliability"][0] > 0.5 > table["finishing_reliability_in_role"][0]
    assert (
        ratings(shipped, season.subset(season.entries[:1]))["value_per_90_reliability"][0] is None
    )


def test_shrinkage_is_nearer_the_truth_and_its_intervals_hold():
    random, people = np.random.default_rng(0), 400
    skill, person = (
        random.normal(0, 1, people),
        np.repeat(np.arange(people), 2 + np.arange(people) % 9),
    )
    sums = (skill[person] + random.normal(0, 3, len(person)))[:, None]
    found = shrunk(sums, np.ones(len(person)), person, np.zeros(people))
    raw = np.bincount(person, sums[:, 0]) / np.bincount(person)
    assert np.std(found.rates[:, 0] - skill) < 0.65 * np.std(raw - skill)
    assert 0.88 < np.mean(np.abs(found.rates[:, 0] - skill) < 1.96 * found.doubt) < 0.99


def test_cross_fitted_ratings_are_out_of_sample(run, season, tmp_path):
    ours = load_run(shutil.copytree(run.folder, tmp_path / "run"))
    teams = ratings(ours, by="team", folds=2, min_minutes=1, out=tmp_path / "teams.csv")
    assert teams["actions"].sum() == sum(info.actions for info in season.infos)
    assert (teams["minutes"] / teams["matches"]).is_between(15, 16).all()
    assert pl.read_csv(tmp_path / "teams.csv").shape == teams.shape
    folds = [load_run(fold).split.members for fold in (tmp_path / "run" / "folds").iterdir()]
    assert sorted(m.key for fold in folds for m in fold if m.part == "test") == [
        i.key for i in season.infos[:8]
    ]
    assert ratings(ours, folds=0, min_minutes=14)["name"].str.contains("Sub").sum() == 0
    assert embeddings(ours).shape == (len(ours.vocabulary.players), 18)


def test_a_player_is_like_those_in_his_position(shipped, season):
    table = similar(shipped, "Alder LB", season, min_minutes=20)
    assert table["name"][:3].str.ends_with(" LB").all() and "Alder LB" not in table["name"]
    with pytest.raises(PitchMambaError, match="Alder LB"):
        similar(shipped, "Aldr LB", season.subset(season.entries[:1]))


def test_a_season_with_one_player_in_anothers_place(run, season):
    table = what_if(run, season, replace={"Alder ST": "Alder ST", "Fir RW": "Birch DM"})
    assert (table.filter(player="Fir RW")["change"] != 0).all()
    alone = what_if(run, season.subset(season.entries[:1]), replace={"Alder ST": "Alder ST"})
    assert (alone["change"] == 0).all() and alone.filter(figure="passes")["before"][0] > 10


@pytest.fixture(scope="module")
def planted():
    return load(League(18, 20, seed=4, habits=tuple((1, habit) for habit in HABITS)))


def test_planted_habits_are_found_and_absent_ones_are_not(demo_run, planted):
    found = scout(demo_run, planted, "Alder").claims.filter(pl.col("observed") > pl.col("expected"))
    assert {"crosses", "goal kick long"} <= set(found["habit"])
    assert ("Alder DM", "Alder RW") in found["player", "partner"].rows()
    assert set(found["player"].drop_nulls()) <= {"Alder DM", "Alder GK"}
    others = planted.subset(
        e for e in planted.entries if "1" not in (e.info.home_team_id, e.info.away_team_id)
    )
    assert [scout(demo_run, others, team).claims.height for team in ("Cedar", "Fir")] == [0, 0]


def test_the_opposition_report_in_a_browser(demo_run, planted, tmp_path, page):
    name = "<img src=x onerror=alert(1)>"
    renamed = planted.subset(
        dataclasses.replace(e, info=dataclasses.replace(e.info, team_names={"1": name}))
        for e in planted.entries
    )
    found = scout(demo_run, renamed, 1, last=4, out=tmp_path / "team.html")
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto((tmp_path / "team.html").as_uri())
    assert (page.inner_text("h1"), found.matches.height) == (name, 4)
    assert page.locator("#claims a").all_inner_texts() == found.claims["text"].to_list() != []
    page.click("#claims a")
    moment = found.moments.filter(claim=1).row(-1, named=True)
    assert page.get_attribute(":target ~ .evidence ol a", "href").endswith(
        f"#match={moment['game_id']}&action={moment['action_id']}"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
