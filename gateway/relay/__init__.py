"""The one relay behind every listener: sessions, views, calls and the bridging of revisions."""
