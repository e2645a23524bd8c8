"""The nodes of a frame: who they are, where they stand, and what they have done so far."""

import math

from pitchmamba.models.kernels.compiling import inner
from pitchmamba.pipeline.features.declare import (
    NAME,
    ODD,
    OFFSET_M,
    RECENT_M,
    Feature,
    Scale,
    along_and_across,
    metres,
    needing,
    place,
)
from pitchmamba.pipeline.features.pitch import facing, goal_distance, in_box, norm, on_grid, scaled
from pitchmamba.pipeline.features.records import (
    ACTOR,
    BALL,
    LENGTH,
    MEMORY,
    N_ROLES,
    NOBODY,
    OPPONENT,
    PADDING,
    TEAMMATE,
    WIDTH,
    ZONE,
    ZONES,
    Array,
    Record,
    State,
)
from pitchmamba.pipeline.features.state import mean_place, path, remembered

_RECEIVES_M, _HALF_MINUTES, _USUAL_A_MINUTE = 8.0, 45.0, 0.55
#: The root of a count of passes that is one unit.
ROOT_PASSES = 1.5

FEATURES = [
    Feature("kind", "Carrier, team-mate, opponent, ball or zone", size=PADDING),
    Feature("role", "His role, if it is known", size=N_ROLES - 1),
    Feature("observed", "His place was seen, and is not his mean so far"),
    *place("x y", "His place"),
    *along_and_across("dx dy", "His place, from the ball", metres(OFFSET_M)),
    Feature("distance", "His distance from the ball", metres(OFFSET_M, OFFSET_M)),
    Feature("near", "His nearness to the ball"),
    *along_and_across("cos sin", "His direction from the ball"),
    Feature("along", "That direction along each of the last three actions", size=MEMORY),
    Feature("across", "That direction across each of them", size=MEMORY, mirror=ODD),
    Feature("from_origin", "His nearness to where the ball came from"),
    Feature("goal_near", "His nearness to the goal that the ball is heading for"),
    Feature("in_box", "He is in the box there"),
    *needing(
        NAME,
        Feature("keeps_goal", "He has done what only a keeper does"),
        Feature("acts_here", "His share of his team's actions near the ball's place, less a tenth"),
        Feature("receives_from_here", "His share of its passes from near there, less a tenth"),
        Feature("back", "He made the last action, or the one before", size=MEMORY - 1),
        Feature("minutes", "His time on the pitch", Scale(_HALF_MINUTES, "min", _HALF_MINUTES)),
        Feature("substitute", "He did not start"),
        Feature("placed", "How well his mean place is known"),
        Feature("rate", "His actions so far", Scale(0.5, "a minute", _USUAL_A_MINUTE)),
        *along_and_across(
            "recent_dx recent_dy", "His recent place, from the ball", metres(OFFSET_M)
        ),
        *along_and_across(
            "last_dx last_dy", "His last place from the ball, fading", metres(RECENT_M)
        ),
        Feature("last_near", "The nearness of that place, fading"),
        Feature("just_acted", "He acted within about 5 s"),
        Feature("acted_lately", "He acted within about 15 s"),
        Feature("acted_before", "He acted within about 150 s"),
        Feature("in_possession", "He has acted in this possession"),
        Feature("share_from_carrier", "His share of the carrier's completed passes"),
        Feature("passes_from_carrier", "The root of his passes from the carrier"),
        Feature("passes_to_carrier", "The root of his passes to the carrier"),
        *along_and_across(
            "received_dx received_dy", "Where he receives, from the ball", metres(OFFSET_M)
        ),
        *along_and_across(
            "receives_dx receives_dy", "The mean pass that he receives", metres(_RECEIVES_M)
        ),
    ),
]


@inner
def count_nodes(state: State, k: int, frame: Array) -> int:
    """The carrier, the ball, and the others on the pitch or in the frame, whichever are more."""
    playing = seen = 0
    for row in range(state.match[k].squad_size):
        playing += state.players[k, row].on_pitch != 0 and row != state.actions[k, 0].player
    for sighting in frame:
        seen += sighting.kind in (TEAMMATE, OPPONENT)
    return 2 + max(playing, seen)


@inner
def name_nodes(frame: Array, spots: Array) -> bool:
    """Say who an anonymous graph's nodes are, once they are described. Returns whether any has a name."""
    named = False
    for spot in spots[1:]:
        for seen in frame:
            if seen.kind == spot.kind and seen.x == spot.x and seen.y == spot.y:
                spot.player = seen.player
                named |= seen.player != NOBODY
    return named


@inner
def place_nodes(
    state: State, k: int, frame: Array, anonymous: bool, zones: bool, spots: Array
) -> int:
    """Fill ``spots`` in canonical order, and return how many there are.

    An anonymous frame gives the nodes itself. Otherwise they are the players on the pitch, where
    the frame shows them or else at their mean place so far.
    """
    action, players = state.actions[k, 0], state.players[k]
    _place(spots[0], ACTOR, action.x, action.y, action.player, True)
    count = 1
    if anonymous:
        for seen in frame:
            if seen.kind in (TEAMMATE, OPPONENT):
                _place(spots[count], seen.kind, seen.x, seen.y, NOBODY, True)
                count += 1
    else:
        for row in range(state.match[k].squad_size):
            if players[row].on_pitch and row != action.player:
                same = players[row].team == action.team
                x, y = mean_place(players[row])
                x, y = facing(x, y, same)
                observed = False
                for seen in frame:
                    if seen.player == row:
                        x, y, observed = seen.x, seen.y, True
                _place(spots[count], TEAMMATE if same else OPPONENT, x, y, row, observed)
                count += 1
    for zone in range(ZONES if zones else 0):
        x, y = LENGTH * (zone // 2 + 0.5) / 3, WIDTH * (zone % 2 + 0.5) / 2
        _place(spots[count], ZONE, x, y, NOBODY, False)
        count += 1
    _place(spots[count], BALL, action.x, action.y, NOBODY, True)
    for spot in spots[:count]:
        if spot.player != NOBODY:
            spot.identity = players[spot.player].identity
    # Insertion sort, with the ball's place as scratch space.
    for i in range(2, count):
        spots[count] = spots[i]
        j = i
        while _precedes(spots[count], spots[j - 1], action, players):
            spots[j] = spots[j - 1]
            j -= 1
        spots[j] = spots[count]
    _place(spots[count], BALL, action.x, action.y, NOBODY, True)
    for i in range(len(spots)):
        spots[i].twin = i
        if i > count:
            _place(spots[i], PADDING, 0.0, 0.0, NOBODY, False)
        elif i and _twins(spots[i - 1], spots[i], action, players):
            spots[i].twin = spots[i - 1].twin
    return count + 1


@inner
def _place(spot: Record, kind: int, x: float, y: float, player: int, observed: bool) -> None:
    spot.kind, spot.x, spot.y = kind, x, y
    spot.player, spot.identity, spot.observed = player, 0, observed


@inner
def _twins(a: Record, b: Record, action: Record, players: Array) -> bool:
    """Whether neighbours in the order are players who have done nothing to tell them apart."""
    if a.player == NOBODY or b.player == NOBODY or _precedes(a, b, action, players):
        return False
    return players[a.player].actions + players[b.player].actions == 0


@inner
def _precedes(a: Record, b: Record, action: Record, players: Array) -> bool:
    """By kind, then distance to the ball. Ties never fall to the order in which players came."""
    if a.kind != b.kind:
        return a.kind < b.kind
    near_a = (a.x - action.x) ** 2 + (a.y - action.y) ** 2
    near_b = (b.x - action.x) ** 2 + (b.y - action.y) ** 2
    if near_a != near_b:
        return near_a < near_b
    if a.x != b.x or a.y != b.y or a.player == NOBODY:
        return a.x < b.x if a.x != b.x else a.y < b.y
    p, q = players[a.player], players[b.player]
    if p.role != q.role or a.identity != b.identity:
        return p.role < q.role if p.role != q.role else a.identity < b.identity
    return p.last_s > q.last_s if p.last_s != q.last_s else p.entered_s < q.entered_s


@inner
def describe_nodes(state: State, k: int, spots: Array, nodes: Array) -> None:
    """Reads the opening and the finished actions."""
    action = state.actions[k, 0]
    for i in range(len(spots)):
        spot, out = spots[i], nodes[i]
        dx, dy = spot.x - action.x, spot.y - action.y
        distance = norm(dx, dy)
        out.kind[spot.kind] = 1
        out.x, out.y = scaled(spot.x, spot.y)
        out.dx, out.dy, out.distance = dx / OFFSET_M, dy / OFFSET_M, distance / OFFSET_M - 1
        out.near = 2 / (1 + (distance / 8) ** 2)
        out.cos, out.sin = dx / (distance + 0.5), dy / (distance + 0.5)
        out.observed, out.in_box = spot.observed, in_box(spot.x, spot.y)
        out.goal_near = 3 / (1 + (goal_distance(spot.x, spot.y) / 14) ** 2)
        if spot.player != NOBODY:
            _describe_player(state, k, spot, out)

    # Where the ball came from shows which way the carrier faces, and who has just passed.
    turn = 0
    for back in range(1, MEMORY + 1):
        if not remembered(state, k, back):
            break
        x, y, end_x, end_y = path(state.actions[k, back], action)
        length = norm(end_x - x, end_y - y) + 0.5
        cos, sin = (end_x - x) / length, (end_y - y) / length
        origin = turn == 0 and state.actions[k, back].player != action.player
        turn += origin
        for i in range(len(spots)):
            out = nodes[i]
            out.along[back - 1] = out.cos * cos + out.sin * sin
            out.across[back - 1] = out.sin * cos - out.cos * sin
            if origin:
                out.from_origin = 2 / (1 + ((spots[i].x - x) ** 2 + (spots[i].y - y) ** 2) / 50)
            if back < MEMORY and spots[i].player != NOBODY:
                out.back[back - 1] = state.actions[k, back].player == spots[i].player


@inner
def _share(own: Array, everyone: Array, x: float, y: float) -> float:
    """Shrunk towards a tenth while the team has had few."""
    total = on_grid(everyone, x, y, 0.0)
    return 12 * (on_grid(own, x, y, 0.0) - total / 10) / (total + 4)


@inner
def _describe_player(state: State, k: int, spot: Record, out: Record) -> None:
    match, action = state.match[k], state.actions[k, 0]
    player = state.players[k, spot.player]
    same = player.team == action.team
    if player.role:
        out.role[player.role - 1] = 1
    minutes = (action.elapsed_s - player.entered_s) / 60
    out.minutes, out.substitute = minutes / _HALF_MINUTES - 1, player.entered_s > 0
    team, (x, y) = state.teams[k, player.team], facing(action.x, action.y, same)
    out.keeps_goal, out.acts_here = player.kept_goal, _share(player.acted_at, team.acted_at, x, y)
    if same:
        out.receives_from_here = _share(player.received_from, team.received_from, x, y)
    out.placed = player.placed / (player.placed + 4)
    out.rate = 2 * (player.actions - _USUAL_A_MINUTE * minutes) / (minutes + 8)
    x, y = facing(player.recent_x, player.recent_y, same)
    out.recent_dx, out.recent_dy = (x - action.x) / OFFSET_M, (y - action.y) / OFFSET_M
    if player.actions:
        since_s = action.elapsed_s - player.last_s
        out.just_acted, out.acted_lately = 2 / (1 + (since_s / 5) ** 2), 2 / (1 + since_s / 15)
        out.acted_before = 1 / (1 + since_s / 150)
        out.in_possession = player.last_possession == match.possession
        x, y = facing(player.last_x, player.last_y, same)
        dx, dy, fresh = x - action.x, y - action.y, 1 / (1 + (since_s / 25) ** 2)
        out.last_dx, out.last_dy = fresh * dx / RECENT_M, fresh * dy / RECENT_M
        out.last_near = 2 * fresh / (1 + (dx * dx + dy * dy) / 200)
    if player.received:
        count = player.received
        x, y = facing(player.received_x / count, player.received_y / count, same)
        trust = count / (count + 2)
        out.received_dx, out.received_dy = (
            trust * (x - action.x) / OFFSET_M,
            trust * (y - action.y) / OFFSET_M,
        )
        way = (1 if same else -1) / (count + 3) / _RECEIVES_M
        out.receives_dx, out.receives_dy = way * player.received_dx, way * player.received_dy
    if action.player != NOBODY and same:
        got = match.passes[action.player, spot.player]
        out.share_from_carrier = 8 * got / (state.players[k, action.player].completed + 8)
        out.passes_from_carrier = math.sqrt(got) / ROOT_PASSES
        out.passes_to_carrier = math.sqrt(match.passes[spot.player, action.player]) / ROOT_PASSES
