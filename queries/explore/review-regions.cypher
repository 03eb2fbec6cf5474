// The regions most worth checking: large and doubtful. Under the graphlet cut this is the review queue.
// $limit: int = 50
MATCH (found:Region)
WHERE NOT found.fixed
RETURN found.id AS region, found.label AS label, found.runner_up AS runner_up, found.confidence AS confidence,
       round((1 - found.confidence) * found.area, 6) AS priority
ORDER BY priority DESC, region
LIMIT $limit
