"""What annotation tools write. Each format has one reader, which gives both tags and shapes."""
