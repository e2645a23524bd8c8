"""Looking inside a match: possessions, pictures, explanations, what-ifs and rollouts."""
