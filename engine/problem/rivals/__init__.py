"""[models]: one campaign file becomes a Problem for each rival model, all with the same menu and data."""
