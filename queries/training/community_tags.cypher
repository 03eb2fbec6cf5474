// For Eq. 3: how many photos with each tag have a region in each community. Every $folds-th photo can be held out.
MATCH (photo:Image)-[:HAS_REGION]->(:Region)-[:MEMBER_OF]->(community:Community)
WHERE photo.id % $folds <> $held_out
WITH DISTINCT photo, community
MATCH (photo)-[:TAGGED]->(tag:Label)
RETURN community.id AS row_key, tag.value AS column_key, count(*) AS entry
