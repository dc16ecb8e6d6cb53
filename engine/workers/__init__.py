"""The parts that the local pool and the cluster are made of."""
