"""Where files go, and how they are named and written."""
