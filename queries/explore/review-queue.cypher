// The communities most worth checking: large ones of one look, where an answer would settle much.
// $limit: int = 50
MATCH (found:Community)
WHERE found.priority > 0
RETURN found.id AS community, found.label AS label, found.size AS size, found.confidence AS confidence,
       found.priority AS priority
ORDER BY priority DESC, community
LIMIT $limit
