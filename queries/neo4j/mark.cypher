MATCH (marker:Patchkin {workspace: $workspace})
SET marker += $values
