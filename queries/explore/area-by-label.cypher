// How much of the collection each label covers in the masks, in photos' worth of area.
MATCH (photo:Image)-[:HAS_REGION]->(:Region)
WHERE photo.background IS NOT NULL
WITH photo, count(*) AS total
OPTIONAL MATCH (photo)-[each:SHOWS]->(:Label)
WITH photo, total, sum(coalesce(each.regions, 0)) AS labelled
OPTIONAL MATCH (photo)-[shown:SHOWS]->(tag:Label)
UNWIND [false, true] AS rest
WITH DISTINCT photo.id AS image, CASE WHEN rest THEN 'background' ELSE tag.name END AS label,
     CASE WHEN rest THEN total - labelled ELSE shown.regions END AS held,
     CASE WHEN rest THEN photo.background ELSE shown.area END AS share
WHERE share > 0
RETURN label, count(*) AS photos, sum(held) AS regions, round(sum(share), 2) AS area
ORDER BY area DESC, label
