// A photo's tags.
// $image: int
MATCH (:Image {id: $image})-[:TAGGED]->(tag:Label)
RETURN tag.name AS label
ORDER BY label
