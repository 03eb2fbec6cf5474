LOAD FROM $rows
MATCH (node:@table {@key: new_@key})
SET @assignments
