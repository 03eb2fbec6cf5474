// The communities, largest first: all, or those of one label.
// $label: str = ''
MATCH (found:Community)
WHERE $label = '' OR found.label = $label
RETURN found.id AS community, found.label AS label, found.size AS size, found.confidence AS confidence
ORDER BY size DESC, community
