// A community's scores for its likeliest labels, before and after the convex mapping.
// $community: int
MATCH (:Community {id: $community})-[scored:LABELED_AS]->(tag:Label)
RETURN tag.name AS label, scored.initial AS initial, scored.score AS score
ORDER BY score DESC, label
