// The strongest links between communities, for their sizes.
// $limit: int = 3000
MATCH (one:Community)-[link:LINKED_TO]->(other:Community)
RETURN one.id AS source, other.id AS target, link.links AS links,
       round(link.links / sqrt(1.0 * one.size * other.size), 4) AS strength
ORDER BY strength DESC, source, target
LIMIT $limit
