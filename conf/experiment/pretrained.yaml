# @package _global_
# The weights that ship with the package. Four times the data needs less regularising, and most of
# its users will bring players that it has never seen.
init: null
model: { dropout: 0.06 }
graph: { habits: true }
split: { train: 0.96, validation: 0.04 }
trainer:
  max_epochs: 10
  patience: 10
  periods_per_batch: 4
  weight_decay: 0.06
  identity_decay: 0.15
  strangers: 0.4
  no_line_up: 0.08
  no_roles: 0.08
  rewritten: 0.35
  invented_frames: 0.12
  blind: 0.0
  loss: { pick: 1.5 }
tracking: { enabled: false }
