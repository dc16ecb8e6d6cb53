"""Questions that spend nothing, and the goals that a campaign works towards."""
