"""The dashboard: pages that read the graph through the named queries, and take fixes."""
