"""Both labs: the simulated one, which alone knows the truth, and the order sheets for a real one."""
