// Each label's mask value, and how many photos are tagged with it.
MATCH (tag:Label)
OPTIONAL MATCH (photo:Image)-[:TAGGED]->(tag)
RETURN tag.name AS label, tag.value AS value, count(photo.id) AS tagged
ORDER BY label
