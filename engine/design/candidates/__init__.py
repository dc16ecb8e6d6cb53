"""What can be bought, at what price, and which of it deserves a close look."""
