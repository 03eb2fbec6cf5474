MATCH (:Image {id: $image})-[:HAS_REGION]->(node:Region)
RETURN node
ORDER BY node.id
