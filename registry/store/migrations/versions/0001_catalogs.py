"""Catalogs, and the verdicts of handshakes."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "catalogs",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("variant", sa.String, primary_key=True),
        sa.Column("server", sa.String, index=True),
        sa.Column("fetched", sa.Float, nullable=False),
        sa.Column("listing", sa.LargeBinary, nullable=False),
    )
    op.create_table(
        "verdicts",
        sa.Column("key", sa.String, primary_key=True),
        sa.Column("transport", sa.String, nullable=False),
        sa.Column("lacks", sa.String),
        sa.Column("revision", sa.String, nullable=False),
    )
