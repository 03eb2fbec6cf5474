UNWIND $rows AS row
MATCH (item:@table {@key: row[0]})
SET item += {@properties}
