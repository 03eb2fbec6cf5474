MATCH (node:Community)
WHERE node.id IS NOT NULL
RETURN node
ORDER BY node.id
