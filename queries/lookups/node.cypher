MATCH (found:@table {id: $id})
RETURN found.id AS id
