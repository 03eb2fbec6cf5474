"""The workspace's masks and graph, in the forms that other tools read."""
