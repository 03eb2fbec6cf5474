// Labels that are tagged together. At a cosine of 1 they cannot be told apart.
MATCH (one:Label)-[pair:CO_OCCURS_WITH]->(other:Label)
RETURN one.name AS label, other.name AS partner, pair.cosine AS cosine
ORDER BY cosine DESC, label, partner
