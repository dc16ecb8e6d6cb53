"""PEtab problems, versions 1 and 2, read into a Problem."""
