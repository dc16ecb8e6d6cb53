"""Where work runs: the executor seam, the count of cores, the local pool and Dask."""
