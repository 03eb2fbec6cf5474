// How much of the collection each label covers, in photos' worth of area.
MATCH (photo:Image)-[:HAS_REGION]->(region:Region)
WHERE region.label IS NOT NULL
RETURN region.label AS label, count(DISTINCT photo.id) AS photos, count(*) AS regions, round(sum(region.area), 2) AS area
ORDER BY area DESC, label
