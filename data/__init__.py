"""Provider files to validated tables."""

from pitchmamba.data.dataset import Dataset
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.match import Match, MatchInfo
from pitchmamba.data.sources import check, load, with_tracking

__all__ = ["Dataset", "Match", "MatchInfo", "PitchMambaError", "check", "load", "with_tracking"]
