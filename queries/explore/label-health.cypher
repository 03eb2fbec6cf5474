// Estimates without true masks: in how many of its tagged photos each label is found, and how confidently.
MATCH (photo:Image)-[:HAS_REGION]->(region:Region)
WITH photo, region.label AS shown, count(*) AS regions, sum(region.confidence) AS support
MATCH (photo)-[:TAGGED]->(tag:Label)
WITH tag.name AS label, count(DISTINCT photo.id) AS tagged, count(CASE WHEN shown = tag.name THEN 1 END) AS found,
     sum(CASE WHEN shown = tag.name THEN regions ELSE 0 END) AS total,
     sum(CASE WHEN shown = tag.name THEN support ELSE 0.0 END) AS sure
RETURN label, tagged, found, CASE WHEN total > 0 THEN round(sure / total, 2) END AS confidence
ORDER BY label
