"""The graph, embedded or in Neo4j, and the files of a workspace."""
