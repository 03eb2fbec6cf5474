// What a photo's mask shows.
// $image: int
MATCH (:Image {id: $image})-[shown:SHOWS]->(tag:Label)
RETURN tag.name AS label, shown.area AS area, shown.pieces AS pieces, shown.confidence AS confidence
ORDER BY area DESC, label
