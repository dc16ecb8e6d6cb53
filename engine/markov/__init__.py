"""Markov chains: read, analysed, simulated, and turned into ODE models."""
