"""Formulas and loops become machine code that works on several lanes at once."""
