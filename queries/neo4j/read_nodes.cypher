MATCH (item:@table)
WHERE item.@key >= $low AND item.@key < $high
RETURN collect([@values]) AS rows
