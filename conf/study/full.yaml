# Each section is one table. Its cells are every variant, at every size, with every seed.
#   data       a name or a path, or a list of them
#   variants   names from variants.yaml or from a "variants" key in this file, or "all";
#              the first is the reference
#   matches    how many of the latest training matches to use; by default all
#   seeds      how many; by default 1
#   overrides  settings for all its cells
sections:
  360 frames:
    data: [statsbomb-euro2020, statsbomb-wc2022]
    variants: [GMN, events only, GMN without geometry, events only without geometry]
    matches: [44, null]
    seeds: 3
    overrides: [trainer.max_epochs=4, split.validation_from=2022-12-02, split.test_from=2022-12-05]
  Events:
    data: wyscout-england
    variants: [GMN, events only]
    matches: [40]
    seeds: 3
    overrides: [trainer.max_epochs=4]
