# GraphGPS: message passing beside attention over the nodes, and no walk tokens.
defaults: [gmn]
frame: { m: 0, node_mixer: attention }
