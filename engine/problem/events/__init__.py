"""Event tables in NONMEM's columns: each subject with its own doses, covariates and readings."""
