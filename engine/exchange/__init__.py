"""PEtab on its way out: a problem evaluated as the standard defines it, and a campaign written as one."""
