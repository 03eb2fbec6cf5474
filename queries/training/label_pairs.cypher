// How many photos carry both labels. A label paired with itself gives its own number of photos.
MATCH (photo:Image)-[:TAGGED]->(one:Label)
MATCH (photo)-[:TAGGED]->(other:Label)
RETURN one.value AS row_key, other.value AS column_key, count(*) AS entry
