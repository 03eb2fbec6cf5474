MATCH (marker:Patchkin)
RETURN properties(marker) AS marker
