"""What exists: the config, refs, names and stored catalogs. Nothing here talks to a server."""
