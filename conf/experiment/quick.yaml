# @package _global_
# A first look at new data, in a fraction of the time.
trainer: { max_epochs: 2 }
