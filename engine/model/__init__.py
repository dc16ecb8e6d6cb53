"""Model files become one symbolic form."""
