"""From tables to graphs, training, predictions and reports."""
