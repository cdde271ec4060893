"""How to reach a server. Nothing here knows the config, the catalog or the clients."""
