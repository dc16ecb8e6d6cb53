"""Design where subjects or results differ."""
