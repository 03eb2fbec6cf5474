// Photos that have a region of a label, but not its tag: untagged ones, and those with a fix.
// $label: str
MATCH (photo:Image)-[:HAS_REGION]->(region:Region {label: $label})
WITH photo, round(sum(region.area), 2) AS area
WHERE NOT EXISTS { MATCH (photo)-[:TAGGED]->(tag:Label) WHERE tag.name = $label }
RETURN photo.id AS image, photo.path AS path, area
ORDER BY area DESC, image
