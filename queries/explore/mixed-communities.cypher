// Communities whose regions disagree. The confidence is the share that has the commonest label.
// $limit: int = 50
MATCH (member:Region)-[:MEMBER_OF]->(mixed:Community)
WHERE mixed.confidence < 1
RETURN mixed.id AS community, mixed.label AS label, mixed.confidence AS confidence, mixed.size AS size,
       count(DISTINCT member.label) AS labels
ORDER BY confidence, community
LIMIT $limit
