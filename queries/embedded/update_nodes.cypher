LOAD FROM $rows
MATCH (node:@table {@key: wanted})
SET node.@property = new_value
