// Photos whose mask has a label, but that lack its tag: untagged ones, and those with a fix.
// $label: str
MATCH (photo:Image)-[shown:SHOWS]->(tag:Label {name: $label})
WHERE NOT EXISTS { MATCH (photo)-[:TAGGED]->(tag) }
RETURN photo.id AS image, photo.path AS path, shown.area AS area
ORDER BY area DESC, image
