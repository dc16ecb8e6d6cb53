"""The keys of a campaign file, and which of them can go together. Nothing here needs the model."""
