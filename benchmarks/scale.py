"""One epoch on a season, and on ten seasons' worth of matches, made by listing it ten times.

python benchmarks/scale.py DATA
"""

import resource
import sys

from pitchmamba.data import load
from pitchmamba.pipeline.features.batch import Featuriser
from pitchmamba.pipeline.features.vocabulary import Vocabulary
from pitchmamba.pipeline.run.config import compose
from pitchmamba.pipeline.run.run import new_network
from pitchmamba.pipeline.run.split import TRAIN, VALIDATION, make_split
from pitchmamba.pipeline.training.fit import fit
from pitchmamba.pipeline.training.loader import Periods

if __name__ == "__main__":
    season, config = load(sys.argv[1]), compose(["trainer.max_epochs=1", "trainer.progress=false"])
    parts = [make_split(season, config.split).select(season, part) for part in (TRAIN, VALIDATION)]
    featuriser = Featuriser(
        config.graph, config.model.frame, Vocabulary.fit(parts[0], config.graph.min_actions)
    )
    # A season runs before and after, since a shared machine's speed drifts.
    for seasons in (1, 10, 1):
        train, validation = (part.subset(part.entries * seasons) for part in parts)
        size = config.trainer.periods_per_batch
        periods = (
            Periods(train, featuriser, size, config.trainer),
            Periods(validation, featuriser, size),
        )
        (epoch,) = fit(new_network(config, featuriser.vocabulary), config, *periods) or []
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(
            f"{seasons:2} seasons: {epoch['seconds']:6.1f} s, peak so far {peak:.2f} GiB",
            flush=True,
        )
