"""A loaded match as the messages that a live feed would have sent."""

from collections.abc import Iterator, Sequence
from typing import Any

from pitchmamba.data import Match, spadl
from pitchmamba.data.match import UNKNOWN_TEAM
from pitchmamba.pipeline.features.custom import event_features


def replay(match: Match, features: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    """``features`` names features of your own whose values are sent along."""
    info = match.info

    def typed(column: str, value: str | None) -> str | int | None:
        return (
            value if value in (None, UNKNOWN_TEAM) or column in info.text_ids else int(value or 0)
        )

    def message(kind: str, **values: Any) -> dict[str, Any]:
        return {"message": kind, "game_id": typed("game_id", info.game_id), **values}

    teams = {team: typed("team_id", team) for team in (info.home_team_id, info.away_team_id)}
    home, away = teams.values()
    # A live feed's ids must rise, and a table's own may start again with each period.
    ids = match.actions["given_id" if (match.actions["given_id"].diff() > 0).all() else "action_id"]
    players = [
        {
            "team_id": teams[p["team_id"]],
            "player_id": typed("player_id", p["player_id"]),
            "role": spadl.ROLES[p["role_id"]],
            "starter": p["starter"],
        }
        for p in match.players.iter_rows(named=True)
    ]
    yield message(
        "match", provider=info.id_space, home_team_id=home, away_team_id=away, players=players
    )

    changes, frames, views, shot_frames = (
        table.rows_by_key("action_id", named=True)
        for table in (match.changes, match.positions, match.views, match.shot_frames)
    )

    def people(seen: list[dict[str, Any]], team: Any) -> list[dict[str, Any]]:
        sides = {"opponent": away if team == home else home, "ball": None}
        return [
            {
                "team_id": sides.get(each["kind"], team),
                "player_id": typed("player_id", each["player_id"]),
                "actor": each["kind"] == "actor",
            }
            | {
                key: each[key]
                for key in ("keeper", "x", "y", "vx", "vy", "run_m")
                if each[key] is not None
            }
            for each in seen
        ]

    extra = event_features(match, features).tolist()
    previous: dict[str, Any] = {}
    for number, action in enumerate(match.actions.iter_rows(named=True)):
        team, clock = (
            teams[action["team_id"]],
            {key: action[key] for key in ("period_id", "time_seconds")},
        )
        for change in changes.get(number, ()):
            names = {key: typed("player_id", change[key]) for key in ("player_out", "player_in")}
            yield message(
                "change", action_id=ids[number], team_id=teams[change["team_id"]], **names
            )
        if number in frames:
            yield message(
                "frame",
                action_id=ids[number],
                **clock,
                team_id=team,
                positions=people(frames[number], team),
                visible_area=views.get(number, []),
            )
        opening = {
            "team_id": team,
            "player_id": typed("player_id", action["player_id"]),
            "start_x": action["start_x"],
            "start_y": action["start_y"],
        }
        given = {"previous": previous, "features": dict(zip(features, extra[number], strict=True))}
        yield message(
            "begin",
            action_id=ids[number],
            **clock,
            **opening,
            **{key: value for key, value in given.items() if value},
        )
        known, final = (_outcome(action, prefix) for prefix in ("known_", ""))
        yield message(
            "end",
            action_id=ids[number],
            type_name=spadl.TYPES[action["type_id"]],
            bodypart_name=spadl.BODYPARTS[action["bodypart_id"]],
            recipient_id=typed("player_id", action["recipient_id"]),
            **known,
            **(
                {"freeze_frame": people(shot_frames[number], team)} if number in shot_frames else {}
            ),
        )
        previous = {"action_id": ids[number], **final} if final != known else {}
    yield message("close")


def _outcome(action: dict[str, Any], prefix: str) -> dict[str, Any]:
    result = action[f"{prefix}result_id"]
    return {
        "result_name": None if result is None else spadl.RESULTS[result],
        "end_x": action[f"{prefix}end_x"],
        "end_y": action[f"{prefix}end_y"],
    }
