// How much of each batch each label covers in the masks, in photos' worth of area.
MATCH (photo:Image)
OPTIONAL MATCH (photo)-[shown:SHOWS]->(tag:Label)
UNWIND [false, true] AS rest
WITH DISTINCT photo.id AS image, photo.batch AS batch, CASE WHEN rest THEN 'background' ELSE tag.name END AS label,
     CASE WHEN rest THEN photo.background ELSE shown.area END AS share
WHERE share > 0
RETURN batch, label, count(*) AS photos, round(sum(share), 2) AS area
ORDER BY batch, area DESC, label
