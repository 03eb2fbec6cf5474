UNWIND $rows AS row
CREATE (item:@table {@properties})
