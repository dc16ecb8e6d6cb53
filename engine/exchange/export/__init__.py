"""A problem and its data become PEtab files with the same likelihood."""
