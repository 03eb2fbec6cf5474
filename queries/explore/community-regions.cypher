// A community's regions.
// $community: int
MATCH (photo:Image)-[:HAS_REGION]->(member:Region)-[:MEMBER_OF]->(:Community {id: $community})
RETURN member.id AS region, photo.id AS image, photo.path AS path, member.label AS label,
       member.confidence AS confidence, member.fixed AS fixed
ORDER BY region
