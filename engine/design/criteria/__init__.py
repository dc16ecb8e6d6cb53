"""What a set of experiments is worth: the linear value, and the value from simulated results."""
