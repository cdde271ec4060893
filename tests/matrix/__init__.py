"""A package, so that its daemon and servers end with its last test."""
