// The regions of other photos that are most like this one.
// $region: int
// $limit: int = 12
MATCH (:Region {id: $region})-[similar:SIMILAR_TO]-(other:Region)
MATCH (photo:Image)-[:HAS_REGION]->(other)
RETURN other.id AS region, photo.id AS image, photo.path AS path, other.label AS label, max(similar.score) AS score
ORDER BY score DESC, region
LIMIT $limit
