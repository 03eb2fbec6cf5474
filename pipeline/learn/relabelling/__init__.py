"""Once there is a model: what its masks show, written into the tables for the photos that need it."""
