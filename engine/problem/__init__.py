"""What is unknown, what can be bought, and what has been measured."""
