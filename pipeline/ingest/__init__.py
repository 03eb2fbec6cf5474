"""Bringing the catalogue and the graph's photos up to date with users' folders."""
