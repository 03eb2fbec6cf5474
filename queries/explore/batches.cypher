// How many photos each batch brought, and how many of them are tagged.
MATCH (photo:Image)
RETURN photo.batch AS batch, count(*) AS photos, count(CASE WHEN photo.tagged THEN 1 END) AS tagged
ORDER BY batch
