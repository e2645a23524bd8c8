# Events only: no encoder over the frame. The pointer sees each candidate on his own.
defaults: [gmn]
frame: { encoder: none, m: 0, pair_layers: 0 }
