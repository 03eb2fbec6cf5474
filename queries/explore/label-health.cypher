// Each label's IoU, estimated from its marks or else null, and why tags cannot pin it down. Confidence is not quality.
MATCH (tag:Label)
OPTIONAL MATCH (photo:Image)-[:TAGGED]->(tag)
WHERE photo.background IS NOT NULL
OPTIONAL MATCH (photo)-[shown:SHOWS]->(tag)
WITH tag, count(photo.id) AS tagged, count(shown.area) AS found, sum(shown.area) AS total,
     sum(shown.area * shown.confidence) AS sure
RETURN tag.name AS label, tagged, found, CASE WHEN total > 0 THEN round(sure / total, 2) END AS confidence,
       tag.marked_photos AS marked_photos, tag.iou AS iou, tag.checked_on AS checked_on, tag.doubt AS doubt
ORDER BY label
