"""From a photo to its regions and features, which are computed once and cached."""
