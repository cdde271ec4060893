"""The schema as it is today. A change to it is a new file in migrations/versions."""

from sqlalchemy import Column, Float, LargeBinary, MetaData, String, Table

metadata = MetaData()

# One row holds all pages of all of a server's lists, so a list is replaced whole or not at all.
catalogs = Table(
    "catalogs",
    metadata,
    Column("key", String, primary_key=True),  # Definition.key
    Column("variant", String, primary_key=True),  # the capabilities that the client declared
    Column("server", String, index=True),  # null for a server that an agent gave as a URL or an object
    Column("fetched", Float, nullable=False),
    Column("listing", LargeBinary, nullable=False),
)

# What the last handshake found out, so that the next one need not probe.
verdicts = Table(
    "verdicts",
    metadata,
    Column("key", String, primary_key=True),
    Column("transport", String, nullable=False),
    Column("lacks", String),
    Column("revision", String, nullable=False),
)
