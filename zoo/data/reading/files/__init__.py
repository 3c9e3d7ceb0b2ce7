"""What lies on disk: listing folders, finding the files that a table names, and unpacking archives."""
