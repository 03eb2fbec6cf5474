"""Answers and pictures for people who look into the graph."""
