"""Masks, polygons and boxes that users drew, matched to the workspace's photos."""
