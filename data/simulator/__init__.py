"""A simulated league with known probabilities. It supports no claim about real football."""

from pitchmamba.data.simulator.league import League
from pitchmamba.data.simulator.writers import simulate

__all__ = ["League", "simulate"]
