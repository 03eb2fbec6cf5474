// The largest communities of background. One may be a thing that deserves a tag.
// $limit: int = 50
MATCH (found:Community {label: 'background'})
RETURN found.id AS community, found.size AS size, found.confidence AS confidence
ORDER BY size DESC, community
LIMIT $limit
