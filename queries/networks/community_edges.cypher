MATCH (one:Community)-[link:LINKED_TO]->(other:Community)
RETURN one.id AS source, other.id AS target, link.links AS links
ORDER BY source, target
