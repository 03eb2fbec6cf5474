// The photos: all, or those with a tag, of a batch, or with some text in their path.
// $tag: str = ''
// $batch: int = 0
// $text: str = ''
MATCH (photo:Image)
WHERE ($batch = 0 OR photo.batch = $batch) AND ($text = '' OR lower(photo.path) CONTAINS lower($text))
OPTIONAL MATCH (photo)-[:TAGGED]->(carried:Label)
WITH photo.id AS image, photo.path AS path, photo.batch AS batch, count(CASE WHEN carried.name = $tag THEN 1 END) AS hits
WHERE $tag = '' OR hits > 0
RETURN image, path, batch
ORDER BY image
