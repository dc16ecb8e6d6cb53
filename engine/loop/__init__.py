"""The campaign loop, its computing and its socket, and the background process that runs them."""
