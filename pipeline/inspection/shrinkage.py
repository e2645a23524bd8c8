"""Rates from a few matches, pulled towards their group's mean by as much as luck explains."""

from typing import NamedTuple

import numpy as np

from pitchmamba.pipeline.features.records import Array


class Shrunk(NamedTuple):
    #: (people, cells), and the standard deviation of each person's sum over the cells.
    rates: Array
    doubt: Array


def shrunk(sums: Array, exposure: Array, person: Array, group: Array) -> Shrunk:
    """``sums`` is (appearances, cells), and ``group`` has one entry for each person.

    A person's cells shrink alike, so that they still add up. Luck is measured by how much his group's
    members vary from match to match, and skill by how much more than that they differ.
    """
    people = len(group)
    time = np.bincount(person, exposure, people) + 1e-9
    raw = np.stack([np.bincount(person, cell, people) for cell in sums.T], 1) / time[:, None]
    rates, doubt, total = np.zeros_like(raw), np.zeros(people), raw.sum(1)
    swings = np.bincount(person, (sums.sum(1) - exposure * total[person]) ** 2, people)
    spare = time - np.bincount(person, exposure**2, people) / time
    for kind in np.unique(group):
        among = group == kind
        mean = np.average(raw[among], 0, time[among])
        luck = swings[among].sum() / max(spare[among].sum(), 1e-9) / time[among]
        spread = np.average((total[among] - mean.sum()) ** 2, weights=time[among])
        chance = np.average(luck, weights=time[among]) if spare[among].sum() > 1e-3 else spread
        luck = luck if spare[among].sum() > 1e-3 else spread * time[among].mean() / time[among]
        # Some skill is always allowed for, or a small sample would call everyone equal for sure.
        skill = max(spread - chance, 0.05 * spread) + 1e-18
        trust = skill / (skill + luck)
        rates[among] = mean + trust[:, None] * (raw[among] - mean)
        doubt[among] = np.sqrt(trust * luck + luck * time[among] / time[among].sum())
    return Shrunk(rates, doubt)
