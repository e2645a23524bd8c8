# Graph Mamba inside each frame, and a causal Mamba-2 over the frames.
frame:
  encoder: gmn # gmn, gcn, gat, none, or the name of your own
  width: 32 # a multiple of 16
  identity_width: 16
  pair_layers: 1 # over each player and those near him or his lane, where positions are observed
  m: 1 # the longest walk; 0 for no walk tokens
  s: 1 # tokens of each length
  M: 3 # walks in each token
  lags: 0 # space-time tokens, one for each earlier frame
  local: gatedgcn # or crawl
  token_layers: 1
  node_layers: 1
  node_mixer: mamba # or attention
  node_hidden: 0 # the width of a feed-forward layer over nodes; 0 for none
  # team (the acting team first, each by distance to the ball), distance, x, pressure,
  # centrality, role, degree, learned or random
  order: team
  bidirectional: true
  mpnn: true
  return_steps: 0 # random-walk return probabilities, as a structural encoding
  d_state: 8
temporal:
  backbone: mamba2 # mamba2, mamba1, frozen, transformer, hybrid or none
  width: 128
  layers: 2
  hidden: 256
  d_state: 8
  expand: 1
  headdim: 16
  clock: feature # the gap as a feature only; or also tied_step or tied_decay
  memory: null # forget everything after each run of this many actions
  window: 128 # how far attention looks back
pointer_width: 64
head_width: 128
components: 5
dropout: 0.15
chances: true # the heads for xG, xPass and the value of each option
targets: [] # names of your own targets
