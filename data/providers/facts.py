"""Ids, teams and scores, in any form that a provider's file gives them."""

from pitchmamba.data.match import UNKNOWN_TEAM

Id = int | str


def ident(value: object) -> str | None:
    """An id as text. Whole numbers that went through pandas end in ``.0``."""
    text = "" if value is None else str(value).strip()
    return (text[:-2] if text.endswith(".0") and text[:-2].isdecimal() else text) or None


def two_teams(*named: object) -> tuple[str, str]:
    """The first two ids among these, for the home and the away team."""
    teams = [*dict.fromkeys(filter(None, map(ident, named))), UNKNOWN_TEAM, UNKNOWN_TEAM]
    return teams[0], teams[1]


def stated_score(*goals: object) -> tuple[int, int] | None:
    """None unless these are the two teams' numbers of goals."""
    texts = [ident(each) or "" for each in goals]
    whole = len(texts) == 2 and all(map(str.isdecimal, texts))
    return (int(texts[0]), int(texts[1])) if whole else None
