"""Where a team departs from what the model expects of an average one in the same moments."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri

from pitchmamba.data import Dataset, Match, PitchMambaError
from pitchmamba.data.errors import unknown
from pitchmamba.pipeline.features.vocabulary import is_called
from pitchmamba.pipeline.inference.options import with_chances
from pitchmamba.pipeline.inference.trust import trusted
from pitchmamba.pipeline.inference.workers import for_each_match
from pitchmamba.pipeline.inspection.habits import HABITS, LINKS, trials
from pitchmamba.pipeline.inspection.ledger import among_strangers, ledger
from pitchmamba.pipeline.inspection.ratings import appearances
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.inspection.tables import clocks
from pitchmamba.pipeline.run.run import Run, RunLike, load_run

#: The chance of any false claim in a report, the fewest moments behind one, and the least
#: difference worth telling, as a share of what was expected or of what was not.
FALSE_CLAIMS, LEAST_MOMENTS, LEAST_DIFFERENCE = 0.05, 20, 0.15
_OTHER_MATCHES, _MOST_SHOWN = 16, 40
#: How the names of the features begin that sum up a player's or a team's match so far.
_STYLE = (
    "actor_pass_",
    "actor_completion",
    "actor_habit",
    "team_",
    "rival_completion",
    "rival_pass_",
)
_KEY = "habit", "player", "partner"


@dataclass(frozen=True)
class TeamProfile:
    team: str
    #: ``game_id``, ``title`` and ``kickoff`` of each match that it covers.
    matches: pl.DataFrame
    #: All that was measured, with ``supported`` where the sample bears a difference out.
    habits: pl.DataFrame
    #: Who creates, and who is predictable for his role.
    players: pl.DataFrame
    #: Up to 40 moments for each supported claim, by its ``claim`` number.
    moments: pl.DataFrame
    run: str
    simulated: bool

    @property
    def claims(self) -> pl.DataFrame:
        return self.habits.filter("supported")


def profile(run: RunLike, data: Any, team: object, last: int | None = None) -> TeamProfile:
    run = with_chances(given := load_run(run))
    dataset = trusted(run, given.data_or(data))
    (space, team_id), name = _team(dataset, team)
    if last is not None and last < 1:
        raise PitchMambaError(f"last: found {last}, expected 1 or more.")
    alike = [entry for entry in dataset.entries if entry.info.id_space == space]
    own = [e for e in alike if team_id in (e.info.home_team_id, e.info.away_team_id)]
    rest = [entry for entry in alike if all(entry is not each for each in own)]
    own, rest = own[-(last or 0) :], rest[:: max(1, len(rest) // _OTHER_MATCHES)][:_OTHER_MATCHES]
    judge = _blind_to_style(among_strangers(run))

    def read(match: Match) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        reading, game = Reading(judge, match), pl.lit(match.info.game_id).alias("game_id")
        found = ledger(reading)
        actions = found.actions.select(
            "action_id",
            "x",
            "y",
            "dx",
            "dy",
            "success",
            "after",
            "before",
            "surprise",
            actor="player",
        )
        names = found.players["name"].extend_constant(None, 1)
        actions = actions.with_columns(
            game,
            clock=clocks(match),
            team_id=match.actions["team_id"],
            who=names.gather(found.actions["player"]),
            match=pl.lit(match.info.title),
        ).with_row_index("row")
        return (
            trials(reading, found).with_columns(game),
            actions,
            appearances(found).with_columns(game),
        )

    parts = zip(*for_each_match(read, dataset.subset(own + rest), "Scouting"), strict=True)
    tried, actions, played = (pl.concat(part) for part in parts)
    tried = tried.join(
        actions["game_id", "row", "team_id"], ["game_id", "row"], maintain_order="left"
    )
    ours = pl.col("team_id") == team_id
    # Opponents adapt to the team, so they are the yardstick only where there is no other.
    apart = ~pl.col("game_id").is_in([e.info.game_id for e in own]) if len(rest) >= 4 else ~ours
    habits = _tested(tried.filter(ours), tried.filter(apart)).with_row_index("claim", 1)
    moments = (
        tried.filter(ours, "happened")
        .join(habits.filter("supported"), _KEY, nulls_equal=True, maintain_order="left")
        .group_by("claim", maintain_order=True)
        .tail(_MOST_SHOWN)
        .join(actions, ["game_id", "row"], maintain_order="left")
        .select(
            "claim",
            "game_id",
            "action_id",
            "match",
            "clock",
            "x",
            "y",
            "success",
            player="who",
            end_x=pl.col("x") + pl.col("dx"),
            end_y=pl.col("y") + pl.col("dy"),
        )
    )
    listed = [(e.info.game_id, e.info.title, e.info.kickoff) for e in own]
    return TeamProfile(
        name,
        pl.DataFrame(
            listed, dict.fromkeys(("game_id", "title", "kickoff"), pl.String), orient="row"
        ),
        habits,
        _players(played, team_id),
        moments,
        run.name,
        any(e.info.simulated for e in own),
    )


def _blind_to_style(run: Run) -> Run:
    """A model that reads how a team has played so far would soon expect its habits of it."""
    network = copy.deepcopy(run.network)
    layer = network.event_input
    layer.weight[:, [name.startswith(_STYLE) for name in layer.names]] = 0
    return replace(run, network=network)


def _team(dataset: Dataset, given: object) -> tuple[tuple[str, str], str]:
    teams = {
        (info.id_space, key): info.team_names.get(key) or key
        for info in dataset.infos
        for key in (info.home_team_id, info.away_team_id)
    }
    found = [team for team, name in teams.items() if is_called(given, team[1], name)]
    found = found or [
        team for team, name in teams.items() if str(given).casefold() in name.casefold()
    ]
    if len(found) != 1:
        raise unknown(
            "single team called", given, {team[1]: teams[team] for team in found or teams}
        )
    return found[0], teams[found[0]]


def _tested(ours: pl.DataFrame, others: pl.DataFrame) -> pl.DataFrame:
    """The model's chances are first moved by as much as it errs on other teams."""
    chance, miss = pl.col("chance"), pl.col("happened") - pl.col("chance")
    spread = chance * (1 - chance)
    by_team = (
        others.filter(pl.col("habit") != LINKS)
        .group_by("habit", "team_id")
        .agg(miss=miss.sum(), spread=spread.sum())
    )
    lean = pl.col("miss").sum() / (pl.col("spread").sum() + 1)
    errs = by_team.group_by("habit").agg(lean=lean, unsure=1 / (pl.col("spread").sum() + 1))
    odds = chance / (1 - chance) * pl.col("lean").fill_null(0).clip(-1.5, 1.5).exp()
    ours = ours.join(errs, "habit", "left", maintain_order="left").with_columns(
        chance=odds / (1 + odds)
    )
    by_match = ours.group_by(*_KEY, "game_id", maintain_order=True).agg(
        pl.col("happened", "chance").sum(),
        pl.col("unsure").first().fill_null(0),
        moments=pl.len(),
        spread=spread.sum(),
        miss=miss.sum(),
    )
    share, matches = pl.col("moments") / pl.col("moments").sum(), pl.len()
    # A habit that shows in one match alone is that match's plan, so matches' own scatter counts too.
    scatter = (
        ((pl.col("miss") - share * pl.col("miss").sum()) ** 2).sum()
        * matches
        / (matches - 1).clip(1)
    )
    # A count varies more the larger it is, so a surplus is judged by more than the expected spread.
    skew = ((pl.col("happened").sum() / chance.sum() + 2) / 3).clip(1)
    variance = (
        pl.max_horizontal(skew * (pl.col("spread").sum() + 1), scatter)
        + pl.col("unsure").first() * pl.col("spread").sum() ** 2
    )
    table = by_match.group_by(_KEY, maintain_order=True).agg(
        pl.col("moments").sum(),
        times=pl.col("happened").sum(),
        observed=pl.col("happened").sum() / pl.col("moments").sum(),
        expected=chance.sum() / pl.col("moments").sum(),
        doubt=variance.sqrt() / pl.col("moments").sum(),
    )
    table = table.filter(pl.col("moments") >= LEAST_MOMENTS)
    gap, links = pl.col("observed") - pl.col("expected"), pl.col("habit") == LINKS
    # Links are many and skewed, so they get half of the risk, and only a surplus is claimed.
    tests = table.select(pl.len().over(links)).to_series().to_numpy()
    needed = pl.lit(pl.Series(-ndtri(FALSE_CLAIMS / 4 / np.maximum(tests, 1)), dtype=pl.Float64))
    matters = gap.abs() >= LEAST_DIFFERENCE * pl.min_horizontal("expected", 1 - pl.col("expected"))
    table = table.with_columns(
        low=(pl.col("observed") - 1.96 * pl.col("doubt")).clip(0, 1),
        high=(pl.col("observed") + 1.96 * pl.col("doubt")).clip(0, 1),
        z=gap / pl.col("doubt"),
    ).with_columns(supported=(pl.col("z").abs() > needed) & matters & ~(links & (gap < 0)))
    sections = {name: habit.section for name, habit in HABITS.items()}
    texts = [HABITS[row["habit"]].sentence(row) for row in table.iter_rows(named=True)]
    return table.select(
        pl.col("habit").replace_strict(sections, return_dtype=pl.String).alias("section"),
        pl.exclude("doubt"),
        text=pl.Series(texts, dtype=pl.String),
    ).sort("supported", pl.col("z").abs(), descending=True)


def _players(played: pl.DataFrame, team_id: str) -> pl.DataFrame:
    value = played["value"].to_numpy()
    played = played.with_columns(
        on_the_ball=value[:, :2].sum((1, 2)), getting_free=value[:, 2].sum(1)
    )
    ours, actions = pl.col("team_id") == team_id, pl.col("actions").sum()
    usual = (
        played.filter(~ours).group_by("role").agg(role_surprise=pl.col("surprise").sum() / actions)
    )
    table = (
        played.filter(ours)
        .group_by("player_id", maintain_order=True)
        .agg(
            pl.col("name", "role").last(),
            pl.col("minutes", "actions").sum(),
            *(
                (pl.col(c).sum() / pl.col("minutes").sum() * 90).alias(f"{c}_per_90")
                for c in ("created", "xg", "on_the_ball", "getting_free")
            ),
            surprise=pl.col("surprise").sum() / actions,
        )
        .filter(
            pl.col("minutes") >= pl.col("minutes").max() / 4, pl.col("actions") >= LEAST_MOMENTS
        )
        .join(usual, "role", "left")
    )
    # One action's surprise varies by about 1.3.
    gap = (pl.col("surprise") - pl.col("role_surprise")) * pl.col("actions").sqrt() / 1.3
    sure = -ndtri(FALSE_CLAIMS / 2 / max(1, table.height))
    verdict = (
        pl.when(gap < -sure)
        .then(pl.lit("predictable"))
        .when(gap > sure)
        .then(pl.lit("hard to read"))
    )
    return table.with_columns(for_his_role=verdict).sort("created_per_90", descending=True)
