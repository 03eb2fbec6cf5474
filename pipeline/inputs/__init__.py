"""Reading what users give: folders, photos, tags and true masks."""
