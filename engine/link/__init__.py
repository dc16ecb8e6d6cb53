"""The socket protocol and its client."""
