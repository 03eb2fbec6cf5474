// A photo's regions, and what is known of each.
// $image: int
MATCH (:Image {id: $image})-[:HAS_REGION]->(part:Region)
OPTIONAL MATCH (part)-[:MEMBER_OF]->(home:Community)
RETURN part.id AS region, part.label AS label, part.confidence AS confidence, part.runner_up AS runner_up,
       part.fixed AS fixed, part.segment AS segment, home.id AS community
ORDER BY region
