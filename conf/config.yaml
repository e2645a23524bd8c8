defaults:
  - model: gmn
  - _self_
  - optional experiment: null

seed: 0
# The weights to start from: a run folder, "pretrained", or null for none. "auto" is "pretrained",
# unless the model's settings differ from theirs or they have seen the matches.
init: auto

split:
  # Shares of the matches, in order of kick-off. The rest are for testing.
  train: 0.7
  validation: 0.1
  # Or cut by date: validation and test start on these days, such as 2018-03-01.
  validation_from: null
  test_from: null
  # Or name competitions or match ids. What is left is cut by the shares.
  validation_matches: []
  test_matches: []
  validation_competitions: []
  test_competitions: []
  refit: false # fit again on every match, keeping the first fit's calibration; nothing is held out

graph:
  positions: true # false withholds 360 frames and tracking
  sparse: true # without positions, link only the carrier's team and the two nearest opponents
  habits: false # read the feed's way of logging from tables of counts, as the shipped weights do
  zones: false # six more nodes, for the zones of the pitch
  lane_sigma_m: 2.0
  marking_radius_m: 4.0
  min_actions: 30 # in the training matches, for a player or team to get an embedding
  without: [] # our features to leave out, such as node.pressure
  features: [] # names of your own features, of actions or of players

trainer:
  max_epochs: null # null: as many as cover action_budget, from 4 to 14; fewer on data that init knows
  action_budget: 3200000
  patience: 4 # epochs without a better validation loss
  periods_per_batch: null # null: 1, 2 or 4, by how many there are
  learning_rate: 0.012
  fine_tuning_rate: null # with init, for all but the embeddings; null: by how new the data is
  weight_decay: 0.2
  identity_decay: 0.3
  averaging_epochs: 1.5 # how far back the running average of the weights reaches
  mirror: 0.5 # the share of periods reflected across the long axis
  strangers: 0.15 # the share of players and teams shown without their embedding
  jitter_m: 0.4 # the noise added to observed positions
  blind: 0.08 # the share of periods shown without observed positions
  no_line_up: 0.0 # and without line-ups or roles, for a model that will be given SPADL tables
  no_roles: 0.03 # and with line-ups but no roles, as in socceraction's player_games
  rewritten: 0.08 # with graph.habits, the share of periods rewritten as another provider might log them
  invented_frames: 0.0 # the share of periods without positions that are given invented ones
  frame_repeats: 2 # where most matches have no positions, how often an epoch shows those that have
  memory: null # train on runs of this many actions, but predict on whole periods
  accelerator: auto
  devices: 1
  num_nodes: 1
  precision: auto # bf16-mixed where the hardware has bfloat16, else 32-true
  progress: true
  loss: # each head's weight; 0.5 for any other, such as your own target_NAME
    type: 1.5
    fate: 0.5
    pick: 2.5
    end: 0.5
    result: 0.3
    result_marginal: 0.2
    next_side: 0.3
    next_actor: 0.2
    next_type: 0.5
    next_start: 0.1
    next_gap: 0.1
    next_gap_marginal: 0.05
    value: 1.0
    value_chosen: 0.5
    value_after: 1.0

tracking:
  enabled: true
  experiment: pitchmamba
