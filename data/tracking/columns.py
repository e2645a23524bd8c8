"""Sportec's and Second Spectrum's frames, read as columns. kloppy, ten times slower, reads their squads."""

import io
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import polars as pl

from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.tracking.formats import Files

BALL = "BALL"
UNSEEN_BALL_Z = -5.0
_CHUNK_BYTES = 2**24
_FRAMES_A_SECOND = 25
#: Sportec's sections, and the number of each one's first frame.
_SECTIONS = {
    "firstHalf": 10_000,
    "secondHalf": 100_000,
    "firstHalfExtra": 200_000,
    "secondHalfExtra": 250_000,
}
_XYZ = pl.List(pl.Float32)
_PLAYERS = pl.List(pl.Struct({"number": pl.Int64, "xyz": _XYZ}))
_LINE: dict[str, Any] = {
    "period": pl.Int8,
    "gameClock": pl.Float64,
    "ball": pl.Struct({"xyz": _XYZ}),
    "homePlayers": _PLAYERS,
    "awayPlayers": _PLAYERS,
}


class Columns(NamedTuple):
    #: ``period``, ``seconds``, ``who``, and ``x`` and ``y`` in metres from the centre spot.
    rows: pl.DataFrame
    metadata: Any
    #: What ``who`` holds for one of kloppy's players.
    key: Callable[[Any], str]


def read_columns(files: Files) -> Columns | None:
    """None for any other format."""
    reader = {"sportec.load_tracking": _sportec, "secondspectrum.load": _second_spectrum}
    try:
        return reader[files.format.reader](files) if files.format.reader in reader else None
    except pl.exceptions.PolarsError as error:
        raise PitchMambaError(f"{files.paths[0]}: damaged, or cut short within a frame.") from error


def _chunks(files: Files, end: bytes) -> Iterator[bytes]:
    rest = b""
    with files.file("raw_data").open() as stream:
        while block := stream.read(_CHUNK_BYTES):
            whole, found, rest = (rest + block).rpartition(end)
            yield whole + found
    yield rest


def _sportec(files: Files) -> Columns:
    """Each set of frames is one person's, in one period."""

    def attribute(name: str) -> pl.Expr:
        return pl.col("tag").str.extract(rf"""\s{name}=["']([^"']*)""")

    parts, last = [], list[str]()
    for chunk in _chunks(files, b">"):
        tags = pl.Series("tag", [chunk.decode(errors="replace")]).str.extract_all("<Frame[^>]*")[0]
        tags = pl.concat([pl.Series("tag", last, pl.String), tags]).to_frame("tag")
        opens = tags["tag"].str.starts_with("<FrameSet")
        sets = tags.filter(opens).select(
            "tag",
            first=attribute("GameSection").replace_strict(_SECTIONS, default=None),
            who=pl.when(attribute("TeamId") == BALL)
            .then(pl.lit(BALL))
            .otherwise(attribute("PersonId")),
        )
        last = sets["tag"].tail(1).to_list()
        frames = tags.filter(~opens).with_columns(
            sets.select("first", pl.col("who").cast(pl.Categorical))[
                opens.cum_sum().filter(~opens) - 1
            ]
        )
        parts.append(
            frames.select(
                period=pl.col("first")
                .replace_strict([*_SECTIONS.values()], [1, 2, 3, 4], default=None)
                .cast(pl.Int8),
                seconds=(attribute("N").cast(pl.Int64) - pl.col("first")) / _FRAMES_A_SECOND,
                who="who",
                x=attribute("X").cast(pl.Float32),
                y=attribute("Y").cast(pl.Float32),
            ).drop_nulls()
        )
    squads = files.load({"raw_data": io.BytesIO(b"<Positions/>")})
    return Columns(pl.concat(parts), squads.metadata, lambda player: player.player_id)


def _second_spectrum(files: Files) -> Columns:
    """A player is known by his side and shirt. kloppy gets each line that shows someone new."""
    parts, met, lines = [], set[str](), []
    for chunk in filter(bytes.strip, _chunks(files, b"\n")):
        chunk = chunk.removeprefix(b"\xef\xbb\xbf")
        frames = pl.read_ndjson(chunk, schema=_LINE).with_row_index("line")
        clock = "line", "period", pl.col("gameClock").alias("seconds")
        ball = frames.select(*clock, who=pl.lit(BALL), xyz=pl.col("ball").struct["xyz"])
        sides = [
            frames.select(*clock, player=f"{side}Players")
            .explode("player")
            .unnest("player")
            .select(
                pl.exclude("number", "xyz"), who=side + pl.col("number").cast(pl.String), xyz="xyz"
            )
            for side in ("home", "away")
        ]
        x, y, z = (pl.col("xyz").list.get(axis, null_on_oob=True) for axis in range(3))
        rows = pl.concat([ball, *sides]).drop_nulls("who")
        if (
            new := rows.filter(~pl.col("who").is_in(met))
            .unique("who", keep="first")["who", "line"]
            .rows()
        ):
            texts = list(filter(bytes.strip, chunk.splitlines(keepends=True)))
            met |= {who for who, _ in new}
            lines += [texts[line] for line in sorted({line for _, line in new})]
        seen = z.fill_null(0) > UNSEEN_BALL_Z
        parts.append(
            rows.select(
                "period",
                "seconds",
                pl.col("who").cast(pl.Categorical),
                x=pl.when(seen).then(x),
                y=pl.when(seen).then(y),
            )
        )
    squads = files.load({"raw_data": io.BytesIO(b"".join(lines))})
    return Columns(
        pl.concat(parts),
        squads.metadata,
        lambda player: f"{player.team.ground.value}{player.jersey_no}",
    )
