# GraphGPS with Mamba over the nodes: the default without its walk tokens.
defaults: [gmn]
frame: { m: 0 }
