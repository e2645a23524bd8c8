# A minute on the simulated league, to see what a study writes.
sections:
  Graph against memory:
    data: demo
    variants: [GMN, no positions, memory 1]
    overrides: [trainer.max_epochs=4]
