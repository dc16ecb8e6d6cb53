"""The eden command."""
