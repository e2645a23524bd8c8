"""The nodes of a frame: who they are, where they stand, and what they have done so far."""

import math

from pitchmamba.models.jit import inner
from pitchmamba.pipeline.graphs.events import norm, path, remembered, scaled
from pitchmamba.pipeline.graphs.layout import (
    ACTOR,
    BALL,
    LENGTH,
    MEMORY,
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
from pitchmamba.pipeline.graphs.state import facing, mean_place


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
        out.dx, out.dy, out.distance = dx / 20, dy / 20, distance / 20 - 1
        out.near = 2 / (1 + (distance / 8) ** 2)
        out.cos, out.sin = dx / (distance + 0.5), dy / (distance + 0.5)
        out.observed = spot.observed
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
def _describe_player(state: State, k: int, spot: Record, out: Record) -> None:
    match, action = state.match[k], state.actions[k, 0]
    player = state.players[k, spot.player]
    same = player.team == action.team
    if player.role:
        out.role[player.role - 1] = 1
    minutes = (action.elapsed_s - player.entered_s) / 60
    out.minutes, out.substitute = minutes / 45 - 1, player.entered_s > 0
    out.placed = player.placed / (player.placed + 4)
    out.rate = 2 * (player.actions - 0.55 * minutes) / (minutes + 8)
    x, y = facing(player.recent_x, player.recent_y, same)
    out.recent_dx, out.recent_dy = (x - action.x) / 20, (y - action.y) / 20
    if player.actions:
        since_s = action.elapsed_s - player.last_s
        out.just_acted, out.acted_lately = 2 / (1 + (since_s / 5) ** 2), 2 / (1 + since_s / 15)
        out.acted_before = 1 / (1 + since_s / 150)
        out.in_possession = player.last_possession == match.possession
        x, y = facing(player.last_x, player.last_y, same)
        dx, dy, fresh = x - action.x, y - action.y, 1 / (1 + (since_s / 25) ** 2)
        out.last_dx, out.last_dy = fresh * dx / 12, fresh * dy / 12
        out.last_near = 2 * fresh / (1 + (dx * dx + dy * dy) / 200)
    if player.received:
        count = player.received
        x, y = facing(player.received_x / count, player.received_y / count, same)
        trust = count / (count + 2)
        out.received_dx, out.received_dy = trust * (x - action.x) / 20, trust * (y - action.y) / 20
        way = (1 if same else -1) / (count + 3) / 8
        out.receives_dx, out.receives_dy = way * player.received_dx, way * player.received_dy
    if action.player != NOBODY and same:
        got = match.passes[action.player, spot.player]
        out.share_from_carrier = 8 * got / (state.players[k, action.player].completed + 8)
        out.passes_from_carrier = math.sqrt(got) / 1.5
        out.passes_to_carrier = math.sqrt(match.passes[spot.player, action.player]) / 1.5
