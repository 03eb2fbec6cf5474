// How many region edges lead from each of some communities to each other one.
MATCH (one:Community)<-[:MEMBER_OF]-(member:Region)
WHERE one.id >= $low AND one.id < $high
MATCH (member)-[:ADJACENT_TO|SIMILAR_TO]->(neighbour:Region)
MATCH (neighbour)-[:MEMBER_OF]->(other:Community)
RETURN one.id AS row_key, other.id AS column_key, count(*) AS entry
