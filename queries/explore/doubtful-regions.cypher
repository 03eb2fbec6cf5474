// A label's least confident regions.
// $label: str
// $limit: int = 50
MATCH (photo:Image)-[:HAS_REGION]->(found:Region {label: $label})
RETURN found.id AS region, photo.path AS path, found.confidence AS confidence, found.runner_up AS runner_up
ORDER BY confidence, region
LIMIT $limit
