"""From regions and tags to a model, by communities or by graphlets."""
