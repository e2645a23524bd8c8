# Every variant, as overrides of the default. A grid picks from these by name, and may add its own.
GMN: []
# The ladder
events only: [model=sequence]
GCN: [model=gnn]
GAT: [model=gnn, model.frame.encoder=gat]
GPS with attention: [model=gps]
GPS with Mamba: [model=gps_mamba]
no positions: [graph.positions=false]

# Without the hand-made features that relate a player to others: marking, lanes and the goal
GMN without geometry:
  - &geometry >-
    graph.without=[node.pressure,node.space,node.marker_dx,node.marker_dy,node.crowd,node.support,
    node.offside,node.beyond,node.open_goal,node.goal_side,node.lane_openness,node.lane_wide,
    node.lane_angle,node.lane_blockers,node.screened,node.beside_angle,node.presser_along,
    edge.lane_openness,edge.marking]
events only without geometry: [model=sequence, *geometry]
# Tokens and the encoder
m 2: [model.frame.m=2]
s 2: [model.frame.s=2]
M 1: [model.frame.M=1]
M 6: [model.frame.M=6]
two token layers: [model.frame.token_layers=2]
CRaWl: [model.frame.local=crawl, model.frame.m=2, model.frame.M=2]
one direction: [model.frame.bidirectional=false]
no MPNN: [model.frame.mpnn=false]
return probabilities: [model.frame.return_steps=4]
zones: [graph.zones=true]
space-time tokens: [model.frame.lags=2]
# Node order
order by distance: [model.frame.order=distance]
order by x: [model.frame.order=x]
order by pressure: [model.frame.order=pressure]
order by centrality: [model.frame.order=centrality]
order by role: [model.frame.order=role]
order by degree: [model.frame.order=degree]
learned order: [model.frame.order=learned]
random order: [model.frame.order=random]
# The temporal backbone
no backbone: [model.temporal.backbone=none]
non-selective SSM: [model.temporal.backbone=frozen]
Mamba-1: [model.temporal.backbone=mamba1]
transformer: [model.temporal.backbone=transformer]
hybrid: [model.temporal.backbone=hybrid]
# Time and memory
tied step: [model.temporal.clock=tied_step]
tied decay: [model.temporal.clock=tied_decay]
memory 1: [model.temporal.memory=1]
memory 10: [model.temporal.memory=10]
memory 100: [model.temporal.memory=100]
trained on 10: [trainer.memory=10]
