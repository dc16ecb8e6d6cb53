"""A run that this process may write to: how it begins, and one handler for each request."""
