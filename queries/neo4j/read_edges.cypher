MATCH (source:@source)-[item:@table]->(target:@target)
WHERE source.@source_key >= $low AND source.@source_key < $high AND target.@target_key <= $last_target
RETURN collect([@values]) AS rows
