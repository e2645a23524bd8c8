# Each section is one table. Its cells are every variant, at every size, with every seed.
#   data       a name or a path
#   variants   names from variants.yaml or from a "variants" key in this file, or "all";
#              the first is the reference
#   matches    how many of the latest training matches to use; by default all
#   seeds      how many; by default 1
#   overrides  settings for all its cells
sections:
  The ladder, events only:
    data: wyscout-england
    variants: &ladder [GMN, events only, GCN, GAT, GPS with attention, GPS with Mamba]
    seeds: 3
  The ladder, 360 frames:
    data: statsbomb-wc2022
    variants: *ladder
    seeds: 3
  Learning curve:
    data: wyscout-england
    variants: [GMN, events only]
    matches: [10, 40, null]
    seeds: 3
  One thing at a time, events only:
    data: wyscout-england
    variants: all
    matches: [80]
    overrides: [trainer.max_epochs=6]
  One thing at a time, 360 frames:
    data: statsbomb-wc2022
    variants: all
    overrides: [trainer.max_epochs=8]
