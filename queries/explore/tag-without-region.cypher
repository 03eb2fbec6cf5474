// Photos that are tagged with a label, but have no region of it. The tag may be wrong, or the thing small.
// $label: str
MATCH (:Label {name: $label})<-[:TAGGED]-(photo:Image)-[:HAS_REGION]->(region:Region)
WITH photo.id AS image, photo.path AS path, count(CASE WHEN region.label = $label THEN 1 END) AS regions
WHERE regions = 0
RETURN image, path
ORDER BY image
