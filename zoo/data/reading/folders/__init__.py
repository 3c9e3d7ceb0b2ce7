"""Labels from the names of folders and files."""
