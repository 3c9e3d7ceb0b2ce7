"""For the author of a plugin: a package to start from, and a check of the contract."""
