"""The match state, the fold, named features and heads, graphs and batches."""
