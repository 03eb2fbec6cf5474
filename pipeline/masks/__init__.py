"""From the model to masks and overlays on disk."""
