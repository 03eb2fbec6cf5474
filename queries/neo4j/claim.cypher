MERGE (marker:Patchkin {id: 0})
ON CREATE SET marker.workspace = $workspace
RETURN properties(marker) AS marker
