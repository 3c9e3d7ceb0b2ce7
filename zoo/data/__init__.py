"""From a user's files to prepared pixels and leak-free splits."""
