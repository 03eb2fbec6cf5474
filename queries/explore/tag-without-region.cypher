// Photos that are tagged with a label, but whose mask lacks it. The tag may be wrong, or the thing small.
// $label: str
MATCH (tag:Label {name: $label})<-[:TAGGED]-(photo:Image)
WHERE photo.background IS NOT NULL AND NOT EXISTS { MATCH (photo)-[:SHOWS]->(tag) }
RETURN photo.id AS image, photo.path AS path
ORDER BY image
