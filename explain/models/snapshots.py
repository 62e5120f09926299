"""A model behind a URL can change at any time. Methods explain it as it was when a snapshot was taken."""

from collections.abc import Collection

import numpy as np

from explain.errors import Mismatch
from explain.models.adapters.remote.adapter import RemoteAdapter, Snapshot
from explain.models.binding.bind import bind
from explain.models.hashing import content_hash
from explain.models.model import Model
from explain.tables.table import Table

N_TRIED_ROWS = 1000


def take_snapshot(model: Model, table: Table, reserved: Collection[str]) -> Snapshot:
    """How the model answers now, for rows from all over the table. `reserved` names the columns that have a role."""
    assert isinstance(model.adapter, RemoteAdapter)
    binding = bind(model, table, reserved)
    if model.adapter.model.text_features is None:
        _require_no_padded_numbers(table, binding.features)
    rows = np.unique(np.linspace(0, table.info.n_rows - 1, N_TRIED_ROWS).astype(np.int64))
    return model.adapter.take_snapshot(binding.frame(rows))


def _require_no_padded_numbers(table: Table, features: list[str]) -> None:
    """A code such as `007` may have been text or a number in training, and a server does not tell which."""
    for name in features:
        written = table.written(name)
        if written is None or table.column(name).dtype.kind not in "iuf":
            continue
        padded = written[written.astype("str").str.match(r"0[0-9]", na=False)]
        if len(padded):
            raise Mismatch(
                f"{name!r} holds values such as {padded.iloc[0]!r}, which the model may take as text or as numbers. "
                "List the features that it takes as text in its `text_features`, or give [] if there are none."
            )


def as_of(model: Model, snapshot: Snapshot) -> Model:
    """The model that fails once its answers differ from the snapshot's. Its hash covers those answers."""
    adapter = RemoteAdapter(model.adapter.model, snapshot)
    # With this hint, no request leaves a column out to see whether it is read.
    hints = model.hints.model_copy(update={"features": model.info.features})
    fixed = Model.of(adapter, content_hash(model.info.hash, snapshot.digest), hints=hints)
    # It runs on none of the libraries that are installed here.
    versions = {} if snapshot.version is None else {"served": snapshot.version}
    fixed.info = fixed.info.model_copy(update={"versions": versions})
    return fixed
