"""The database: catalogs, and whatever else must outlive the daemon."""
