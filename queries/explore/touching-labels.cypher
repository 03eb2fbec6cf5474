// Labels whose regions touch, and in how many photos.
// $limit: int = 50
MATCH (photo:Image)-[:HAS_REGION]->(one:Region)-[:ADJACENT_TO]->(other:Region)
WHERE one.label <> other.label
WITH photo.id AS image,
     CASE WHEN one.label < other.label THEN one.label ELSE other.label END AS label,
     CASE WHEN one.label < other.label THEN other.label ELSE one.label END AS touches
RETURN label, touches, count(DISTINCT image) AS photos, count(*) AS borders
ORDER BY photos DESC, label, touches
LIMIT $limit
