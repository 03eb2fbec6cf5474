// The community graph, with each pair once.
MATCH (one:Community)-[link:LINKED_TO]->(other:Community)
RETURN one.id AS row_key, other.id AS column_key, link.links AS entry
