"""Reading tags in the forms that people have them, and turning them into labels."""
