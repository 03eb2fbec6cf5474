"""General algorithms. They take arrays and return arrays."""
