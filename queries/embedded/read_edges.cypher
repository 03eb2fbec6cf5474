MATCH (source:@source)-[item:@table]->(target:@target)
RETURN @values
