"""From solutions to likelihoods, for readings made and to come, and what real noise needs allowing for."""
