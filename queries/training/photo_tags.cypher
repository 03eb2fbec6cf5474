// The photo-by-tag matrix, one row for each entry that is 1.
MATCH (photo:Image)-[:TAGGED]->(tag:Label)
RETURN photo.id AS row_key, tag.value AS column_key, count(*) AS entry
