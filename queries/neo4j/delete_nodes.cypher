UNWIND $rows AS row
MATCH (item:@table {@key: row[0]})
DETACH DELETE item
