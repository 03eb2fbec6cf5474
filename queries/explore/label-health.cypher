// Each label's IoU, estimated from its marks or else null, and why tags cannot pin it down. Confidence is not quality.
MATCH (tag:Label)
OPTIONAL MATCH (photo:Image)-[:TAGGED]->(tag)
OPTIONAL MATCH (photo)-[:HAS_REGION]->(region:Region)
WITH tag, photo, sum(CASE WHEN region.label = tag.name THEN 1 ELSE 0 END) AS regions,
     sum(CASE WHEN region.label = tag.name THEN region.confidence ELSE 0.0 END) AS support
WITH tag, count(photo.id) AS tagged, count(CASE WHEN regions > 0 THEN 1 END) AS found, sum(regions) AS total,
     sum(support) AS sure
RETURN tag.name AS label, tagged, found, CASE WHEN total > 0 THEN round(sure / total, 2) END AS confidence,
       tag.marked_photos AS marked_photos, tag.iou AS iou, tag.checked_on AS checked_on, tag.doubt AS doubt
ORDER BY label
