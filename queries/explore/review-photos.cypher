// The photos most worth marking: those that show the labels which most need marks.
// $limit: int = 10
MATCH (photo:Image)
WHERE photo.priority > 0
RETURN photo.id AS image, photo.path AS path, photo.marked_area AS marked_area, photo.priority AS priority
ORDER BY priority DESC, image
LIMIT $limit
