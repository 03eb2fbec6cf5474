UNWIND $rows AS row
MATCH (source:@source {@source_key: row[0]})
MATCH (target:@target {@target_key: row[1]})
CREATE (source)-[item:@table {@properties}]->(target)
