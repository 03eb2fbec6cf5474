"""A workspace's folder: one writer at a time, and readers that only ever see a whole generation."""
