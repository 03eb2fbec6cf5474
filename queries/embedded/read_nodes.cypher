MATCH (item:@table)
RETURN @values
