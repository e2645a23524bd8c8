"""From a match's tables to one graph per action, and from graphs to batches."""
