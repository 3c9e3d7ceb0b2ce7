"""Labels from tables: manifests, joined label tables, and tables that lie beside the images."""
