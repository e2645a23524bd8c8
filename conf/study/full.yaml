# Each section is one table. Its cells are every variant, at every size, with every seed.
#   data       a name or a path, or a list of them
#   variants   names from variants.yaml or from a "variants" key in this file, or "all";
#              the first is the reference
#   matches    how many of the latest training matches to use; by default all
#   seeds      how many; by default 1
#   overrides  settings for all its cells
sections:
  360 frames, 44 matches:
    data: &tournaments [statsbomb-euro2020, statsbomb-wc2022]
    variants: [GMN, events only, GMN without geometry, events only without geometry]
    matches: [44]
    seeds: 3
    overrides: &group-stage [trainer.max_epochs=3, split.validation_from=2022-12-02, split.test_from=2022-12-05]
  360 frames, all matches:
    data: *tournaments
    variants: [GMN, events only]
    seeds: 3
    overrides: *group-stage
