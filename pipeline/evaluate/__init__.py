"""Scoring the model against true masks."""
