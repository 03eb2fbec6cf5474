// Estimates without true masks: in how many of its tagged photos each label is found, and how confidently.
MATCH (tag:Label)<-[:TAGGED]-(photo:Image)-[:HAS_REGION]->(region:Region)
WITH tag.name AS label, photo.id AS image,
     count(CASE WHEN region.label = tag.name THEN 1 END) AS regions,
     sum(CASE WHEN region.label = tag.name THEN region.confidence ELSE 0.0 END) AS support
WITH label, count(*) AS tagged, count(CASE WHEN regions > 0 THEN 1 END) AS found, sum(regions) AS total, sum(support) AS sure
RETURN label, tagged, found, CASE WHEN total > 0 THEN round(sure / total, 2) END AS confidence
ORDER BY label
