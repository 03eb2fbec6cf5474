"""The two graph stores behind one interface, and the limits on users' Cypher."""
