# A pooled GCN under the same Mamba. model.frame.encoder=gat makes it a GAT.
defaults: [gmn]
frame: { encoder: gcn, m: 0, pair_layers: 0, node_layers: 2, node_hidden: 256 }
