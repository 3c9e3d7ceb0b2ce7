"""Finding plugins, and the methods and layouts that they offer."""
