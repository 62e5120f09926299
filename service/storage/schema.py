"""The SQL tables. A change here needs a migration; a test compares the two."""

import sqlalchemy as sa

metadata = sa.MetaData()

# SQLite numbers rows only through a column that is declared INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

# Times are seconds since the epoch, which both databases compare and return alike.

uploads = sa.Table(
    "uploads",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, index=True),
    sa.Column("kind", sa.Text, nullable=False),  # model or dataset
    sa.Column("state", sa.Text, nullable=False),  # arriving, stored or deleted
    sa.Column("owner", sa.Text, nullable=False),  # the server that received it
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("file", sa.Text, nullable=False, index=True),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("idempotency_key", sa.Text, index=True),
    sa.Column("fingerprint", sa.Text),  # a hash of the request that came with that key
    sa.Column("document", sa.Text, nullable=False),  # its JSON, as the API returns it
    sqlite_autoincrement=True,
)

# A copy of the tags in each upload's document, by which lists are filtered.
upload_tags = sa.Table(
    "upload_tags",
    metadata,
    sa.Column("upload_serial", Serial, sa.ForeignKey("uploads.serial", ondelete="CASCADE"), primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("value", sa.Text, nullable=False),
    sa.Index("ix_upload_tags_key", "key", "value"),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("method", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("completed", sa.Integer, nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("attempt", sa.Integer, nullable=False),
    sa.Column("interruptions", sa.Integer, nullable=False),  # how often a server died while it ran
    sa.Column("owner", sa.Text),  # the server that last claimed it
    sa.Column("lease_ends", sa.Double),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double, index=True),
    sa.Column("idempotency_key", sa.Text, unique=True),
    sa.Column("error", sa.Text),
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("size", sa.Text, nullable=False, server_default="unknown"),  # small, unknown or large
    sa.Column("seconds_left", sa.Double),
    sa.Index("ix_jobs_status", "status", "serial"),
    sqlite_autoincrement=True,
)

# The models and tables that each job uses.
job_inputs = sa.Table(
    "job_inputs",
    metadata,
    sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("upload_id", sa.Text, primary_key=True, index=True),
)

results = sa.Table(
    "results",
    metadata,
    sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("json", sa.LargeBinary, nullable=False),  # empty for a large result, which is in these two files
    sa.Column("json_file", sa.Text),
    sa.Column("outline_file", sa.Text),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("scope", sa.Text, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False, unique=True),  # the key itself is never stored
    sa.Column("owner", sa.Text),  # the server that made it for itself, if one did
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
    sqlite_autoincrement=True,
)
