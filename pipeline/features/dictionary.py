"""``docs/features.md``, from the declarations."""

import sys

from pitchmamba.pipeline.features.declare import TYPES
from pitchmamba.pipeline.features.layout import BLOCKS

_ABOUT = {
    "event": "The action as it begins.",
    "node": "Each player, the ball and any zones, as the action begins.",
    "edge": "Each of a node's four edges.",
    "pair": "A player of the acting team and one near him or his lane, where positions are observed.",
    "outcome": "The action once it has ended. xPass reads those that do not need the result.",
    "shot": "A shot from here. Its type, body part and freeze frame are known only to `xg`.",
}
_INTRODUCTION = """# Features

Everything that the model reads. A feature is its value, less the centre, over the scale. It is zero
without what it needs. `graph.without=[node.pressure]` leaves one of the first three kinds out.
`make format` writes this page from the code's declarations.
"""


def dictionary() -> str:
    lines = [_INTRODUCTION]
    for block, features in BLOCKS.items():
        lines += [
            f"## {block}\n\n{_ABOUT[block]}\n",
            "| Name | Meaning | Columns | Scale | Mirrored | Needs |",
            "| --- " * 6 + "|",
        ]
        for f in features:
            size = f"{f.size // TYPES} for each type" if f.size < 0 else f.size or 1
            lines.append(
                f"| `{f.name}` | {f.about} | {size} | {f.scale or ''} | {f.mirror} | {f.needs} |"
            )
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    sys.stdout.buffer.write(dictionary().encode())
