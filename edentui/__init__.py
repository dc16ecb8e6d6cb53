"""EDEN+: which experiment to run next."""
