// The region adjacency graphs of some photos.
UNWIND $photos AS wanted
MATCH (:Image {id: wanted})-[:HAS_REGION]->(one:Region)-[:ADJACENT_TO]->(other:Region)
RETURN one.id AS source, other.id AS target
