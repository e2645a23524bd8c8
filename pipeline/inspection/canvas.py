"""What every picture shares: the colours and the pitch."""

import io

from matplotlib.figure import Figure
from mplsoccer import Pitch

from pitchmamba.data import spadl

BLUE, ORANGE, GREY, RED, INK = "#1f6fb2", "#d9762b", "#8a8f98", "#b23a48", "#1c2430"


def pitch() -> Pitch:
    return Pitch(
        "custom",
        pitch_length=spadl.LENGTH_M,
        pitch_width=spadl.WIDTH_M,
        line_color=GREY,
        linewidth=1,
        line_zorder=2,
    )


def png(figure: Figure) -> bytes:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", pil_kwargs={"compress_level": 3})
    return picture.getvalue()
