// How much of each batch each label covers, in photos' worth of area.
MATCH (photo:Image)-[:HAS_REGION]->(region:Region)
WHERE region.label IS NOT NULL
RETURN photo.batch AS batch, region.label AS label, count(DISTINCT photo.id) AS photos, round(sum(region.area), 2) AS area
ORDER BY batch, area DESC, label
