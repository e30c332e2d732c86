"""The rules of a social network that several services apply, such as who may see a post."""
