// How many region edges lead from each community to each other one.
MATCH (member:Region)-[:ADJACENT_TO|SIMILAR_TO]->(neighbour:Region)
MATCH (member)-[:MEMBER_OF]->(one:Community)
MATCH (neighbour)-[:MEMBER_OF]->(other:Community)
RETURN one.id AS row_key, other.id AS column_key, count(*) AS entry
