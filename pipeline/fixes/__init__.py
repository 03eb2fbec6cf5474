"""Users' corrections: where they lie, how they spread, and what is worth asking next."""
