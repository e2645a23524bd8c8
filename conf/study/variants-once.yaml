# Every variant with one seed. Plan for many hours on two cores.
sections:
  One thing at a time, events only:
    data: wyscout-england
    variants: all
    matches: [80]
    overrides: [trainer.max_epochs=6]
  One thing at a time, 360 frames:
    data: statsbomb-wc2022
    variants: all
    overrides: [trainer.max_epochs=8]
