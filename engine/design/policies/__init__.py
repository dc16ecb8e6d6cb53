"""Ways to choose among the candidates: the tree search, and its baselines."""
