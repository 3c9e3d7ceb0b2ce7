"""The types that plugins and the harness share."""
