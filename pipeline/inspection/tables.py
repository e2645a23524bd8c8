"""A match's actions and possessions, in football terms."""

import numpy as np
import polars as pl
import torch

from pitchmamba.data import Match, spadl
from pitchmamba.models.inputs import CANDIDATE
from pitchmamba.pipeline.features.records import LENGTH, NOBODY, Array
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.table import match_table
from pitchmamba.pipeline.inspection.reading import Reading

ZONES = ("defensive", "middle", "attacking")
ENDINGS = ("goal", "own goal", "shot", "offside", "foul", "end of period", "lost")
SHOT_NAMES = [spadl.TYPES[kind] for kind in spadl.SHOTS]
_PERIOD_S = 2700, 2700, 900, 900
#: An action is suspect if the model gave its type, or the 1 m cell where it ended, less than these.
SUSPECT_TYPE, SUSPECT_END = 1e-3, 1e-7


def action_table(reading: Reading) -> pl.DataFrame:
    """The prediction table, with names, the possession in hindsight, value and surprise."""
    match, chosen = reading.match, reading.batch.choices
    table = match_table(
        reading.run, match, reading.batch, text=match.info.text_ids, given=reading.answers
    )
    names = dict(match.players.select("player_id", "name").drop_nulls().rows())

    def named(column: str, known: dict[str, str], kind: str) -> pl.Expr:
        key = pl.col(column).cast(pl.String)
        return key.replace_strict(known, default=kind + key, return_dtype=pl.String)

    goal = pl.col("type_name").is_in(SHOT_NAMES) & (pl.col("result_name") == "success")
    own_goal, period = pl.col("result_name") == "owngoal", pl.col("period_id")
    numbers, owners = _possessions(match)
    home = (
        pl.when(pl.col("team_id").cast(pl.String) == match.info.home_team_id).then(1).otherwise(-1)
    )
    clock = (
        pl.col("time_seconds") + pl.lit(pl.Series(spadl.PERIOD_START_S)).gather(period - 1)
    ).cast(pl.Int64)
    receiver, (type_chance, surprise) = chosen["receiver"].numpy(), surprises(reading)
    end_chance = np.exp(_end_log_mass(reading, np.arange(len(receiver)), receiver.clip(0)))
    real_types = np.where(
        np.array(spadl.TYPES) == "non_action", -1, array(reading.answers[0].type)
    ).argmax(1)
    return table.with_columns(
        row=pl.int_range(pl.len()),
        clock=clocks(match),
        minute=clock / 60,
        team=named("team_id", match.info.team_names, "team "),
        player=named("player_id", names, "player ").fill_null("unknown player"),
        receiver=named("receiver_id", names, "player "),
        receiver_node=pl.Series(receiver - CANDIDATE + 1).set(
            pl.Series(receiver < CANDIDATE), None
        ),
        lead=((goal.cast(pl.Int32) - own_goal.cast(pl.Int32)) * home)
        .cum_sum()
        .shift(1, fill_value=0)
        * home,
        possession=numbers,
        possession_team_id=owners.cast(table["team_id"].dtype, strict=False),
        possession_team=owners.replace_strict(
            match.info.team_names, default="team " + owners, return_dtype=pl.String
        ),
        value_added=(pl.col("p_score_after") - pl.col("p_concede_after"))
        - (pl.col("p_score") - pl.col("p_concede")),
        option=reading.chosen,
        surprise=surprise,
        suspect=(type_chance < SUSPECT_TYPE) | (end_chance < SUSPECT_END),
        likely_type=pl.when(type_name="non_action").then(pl.Series(spadl.TYPES).gather(real_types)),
        likely_receiver_id=_likely_receivers(reading).cast(table["player_id"].dtype),
    )


def _possessions(match: Match) -> tuple[pl.Series, pl.Series]:
    """Each action's possession in hindsight, and whose it is.

    It passes to a team that succeeds, restarts or shoots, and one that ends in an own goal belongs
    to the team that gains by it.
    """
    teams, numbers, owners = (match.info.home_team_id, match.info.away_team_id), [], list[str]()
    held, closed, last_period = False, True, 0
    for period, team, kind, result in match.actions[
        "period_id", "team_id", "type_id", "result_id"
    ].rows():
        own_goal = result == spadl.OWNGOAL
        takes = own_goal or result == spadl.SUCCESS or kind in spadl.RESTARTS + spadl.SHOTS
        owner = teams[team == teams[0]] if own_goal else team
        if closed or period != last_period or (takes and held and owner != owners[-1]):
            owners, held = [*owners, owner], False
        if takes:
            owners[-1], held = owner, True
        closed, last_period = own_goal or (kind in spadl.SHOTS and result == spadl.SUCCESS), period
        numbers.append(len(owners) - 1)
    return pl.Series(numbers, dtype=pl.Int32), pl.Series(owners).gather(numbers)


def clocks(match: Match) -> pl.Series:
    """Such as ``44:59``, and in stoppage time ``45+0:01``."""

    def shown(period: int, seconds: float) -> str:
        over, now = (
            int(seconds) - _PERIOD_S[period - 1],
            int(spadl.PERIOD_START_S[period - 1] + seconds),
        )
        if over < 0:
            return f"{now // 60}:{now % 60:02}"
        return f"{(now - over) // 60}+{over // 60}:{over % 60:02}"

    return pl.Series([shown(*row) for row in match.actions["period_id", "time_seconds"].rows()])


def _end_log_mass(reading: Reading, rows: Array, receiver: Array) -> Array:
    """Of these actions' true ends, given their true types and these receivers. 0 where there is none."""
    first, head = reading.answers[0], reading.run.network.opening_heads.placement
    chosen, device = reading.batch.choices, reading.run.device
    index, option = (torch.from_numpy(values).to(device) for values in (rows, receiver))
    mixture = first.calibration.apply(
        "end",
        head.many(first.opening.options, index, chosen["type"].to(device)[index], option).place,
    )
    return np.nan_to_num(array(mixture.log_mass(chosen["end"].to(device)[index], head.pitch)))


def surprises(reading: Reading) -> tuple[Array, Array]:
    """The chance of the true type, and −ln of the chance of the type and receiver."""
    first, chosen = reading.answers[0], reading.batch.choices
    rows, kind, receiver = (
        np.arange(len(chosen["type"])),
        chosen["type"].numpy(),
        chosen["receiver"].numpy(),
    )
    type_chance = array(first.type)[rows, kind]
    # Who acts after a shot is the restart's doing, and no choice of the player's.
    alone = (receiver == NOBODY) | reading.batch.labels["shoots"] | (chosen["goes_on"].numpy() < 0)
    both = np.where(alone, type_chance, array(first.joint)[rows, kind, receiver])
    return type_chance, -np.log(both + 1e-12)


def _likely_receivers(reading: Reading) -> pl.Series:
    """For completed passes that name nobody: the likeliest candidate, given where the ball ended."""
    batch, ids = reading.batch, reading.match.players["player_id"].extend_constant(None, 1)
    missing = np.flatnonzero(
        batch.labels["completed"]
        & (batch.labels["receiver"] == NOBODY)
        & (batch.graphs.notes["teammates"] > 0)
    )
    players = np.full(len(batch.labels), NOBODY)
    if len(missing):
        prior = array(reading.answers[0].receiver_given_type)[
            missing, batch.labels["type"][missing], CANDIDATE:
        ]
        row, candidate = np.indices(prior.shape).reshape(2, -1)
        fit = _end_log_mass(reading, missing[row], CANDIDATE + candidate).reshape(prior.shape)
        players[missing] = batch.graphs.spots["player"][
            missing, 1 + np.where(prior > 0, np.log(prior + 1e-30) + fit, -np.inf).argmax(1)
        ]
    return ids.gather(players)


def possession_table(actions: pl.DataFrame) -> pl.DataFrame:
    """One row per possession."""
    ours, result, shot = (
        pl.col("ours"),
        pl.col("result_name"),
        pl.col("type_name").is_in(SHOT_NAMES),
    )
    ended = [
        (shot & (result == "success")).any(),
        (result == "owngoal").any(),
        (shot & ours).any(),
        (result == "offside").any(),
        pl.col("type_name").last() == "foul",
        pl.col("final").any(),
    ]
    final = pl.col("period_id").ne_missing(pl.col("period_id").shift(-1))
    return (
        actions.with_columns(ours=pl.col("team_id") == pl.col("possession_team_id"), final=final)
        .group_by("possession", maintain_order=True)
        .agg(
            pl.col("possession_team").first().alias("team"),
            pl.col("possession_team_id").first().alias("team_id"),
            pl.col("clock", "minute").first(),
            first_action=pl.col("action_id").first(),
            first_row=pl.col("row").first(),
            actions=pl.len(),
            seconds=pl.col("time_seconds").last() - pl.col("time_seconds").first(),
            zone=(
                pl.coalesce(
                    pl.col("start_x").filter(ours).first(), LENGTH - pl.col("start_x").first()
                )
                * 3
                // LENGTH
            )
            .clip(0, 2)
            .cast(pl.Int8)
            .replace_strict(range(3), ZONES),
            ending=pl.coalesce(
                *(
                    pl.when(test).then(pl.lit(name))
                    for test, name in zip(ended, ENDINGS, strict=False)
                ),
                pl.lit(ENDINGS[-1]),
            ),
            value_gained=pl.col("value_added").filter(ours).sum(),
            surprise=pl.col("surprise").max(),
            players=pl.col("player").unique(maintain_order=True),
        )
    )
