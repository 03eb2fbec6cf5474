MATCH (:Image {id: $image})-[:HAS_REGION]->(one:Region)-[:ADJACENT_TO]->(other:Region)
RETURN one.id AS source, other.id AS target
ORDER BY source, target
