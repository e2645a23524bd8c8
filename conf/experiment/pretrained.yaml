# @package _global_
# The weights that ship with the package. Four times the data needs less regularising, and most of
# its users will bring players that it has never seen.
model: { dropout: 0.08 }
split: { train: 0.96, validation: 0.04 }
trainer:
  max_epochs: 10
  periods_per_batch: 4
  weight_decay: 0.08
  identity_decay: 0.15
  strangers: 0.3
  no_line_up: 0.08
  loss: { pick: 1.5 }
tracking: { enabled: false }
