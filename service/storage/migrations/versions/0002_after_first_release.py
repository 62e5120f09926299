"""What has changed since release 0.1.0."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("serial", Serial, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("scope", sa.Text, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False, unique=True),
        sa.Column("owner", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("revoked_at", sa.Double),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "upload_tags",
        sa.Column("upload_serial", Serial, sa.ForeignKey("uploads.serial", ondelete="CASCADE"), primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("value", sa.Text, nullable=False),
    )
    op.create_index("ix_upload_tags_key", "upload_tags", ["key", "value"])
    op.add_column("results", sa.Column("json_file", sa.Text))
    op.add_column("results", sa.Column("outline_file", sa.Text))
    op.add_column("jobs", sa.Column("size", sa.Text, nullable=False, server_default="unknown"))
    op.add_column("jobs", sa.Column("seconds_left", sa.Double))
    # Progress was counted in parts, and is now in thousandths. An unfinished job starts again in any case.
    op.execute("UPDATE jobs SET completed = 0, total = 0 WHERE finished_at IS NULL")
