"""Binding a model to a table is slow, so it is done once and kept for every later method, target and set of rows."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from explain.errors import PredictionFailed
from explain.models.binding.matching import feature_columns
from explain.tables.table import Table
from explain.values import Bools, Ints

if TYPE_CHECKING:
    from explain.engines.bound import BoundModel
    from explain.models.binding.bind import Binding
    from explain.models.checks.original import UserFrame
    from explain.models.model import Model


@dataclass
class _Checked:
    """A binding under which the model predicts what its original does."""

    binding: "Binding"
    rows: Ints
    """The rows on which that was checked. Engines are checked on them too."""
    bound_model: "BoundModel | None" = None


class Binder:
    """One model and one table. Nothing leaves it unchecked.

    What it keeps depends only on which columns feed the model. Roles matter only where they change that: a model
    without feature names takes the columns that have no role.

    In its methods, `reserved` names the columns that have a role, and `is_used` marks the rows that have weight.
    """

    def __init__(self, model: "Model", table: Table, user_frame: "UserFrame | None" = None) -> None:
        self.model = model
        self._table = table
        self._user_frame = user_frame
        self._by_columns: dict[tuple[str, ...], _Checked] = {}

    def binding(self, reserved: Collection[str], is_used: Bools) -> "Binding":
        """The table's columns as the model takes them."""
        return self._checked(reserved, is_used).binding

    def bound_model(self, reserved: Collection[str], is_used: Bools) -> "BoundModel":
        """The model with its fastest engine."""
        from explain.engines.selection import choose_engine

        checked = self._checked(reserved, is_used)
        if checked.bound_model is None:
            checked.bound_model = choose_engine(self.model, checked.binding, checked.rows)
        return checked.bound_model

    def release_rows(self) -> None:
        """Free the encoded rows. The bindings and engines stay."""
        for checked in self._by_columns.values():
            if checked.bound_model is not None:
                checked.bound_model.release_rows()

    def _bind(self, reserved: Collection[str], is_used: Bools) -> "Binding":
        from explain.models.binding.bind import bind
        from explain.models.checks.index_probe import index_read_by

        user = self._user_frame
        if user is None:
            return bind(self.model, self._table, reserved)
        binding = bind(self.model, self._table, reserved, user.column)
        index = index_read_by(self.model, binding, user.frame.index, is_used)
        return binding if index is None else binding.with_index(index)

    def _checked(self, reserved: Collection[str], is_used: Bools) -> _Checked:
        from explain.models.checks.missing_marker import check_missing_marker
        from explain.models.checks.original import check_against_original
        from explain.models.checks.own_answers import require_recorded_answers

        columns = tuple(feature_columns(self.model.info, self._table.info, reserved))
        if columns not in self._by_columns:
            binding = self._bind(reserved, is_used)
            try:
                rows = check_against_original(self.model, binding, self._user_frame, np.ones_like(is_used))
            except PredictionFailed:
                if is_used.all() or not is_used.any():
                    raise
                # The model may refuse only rows that are not used. This check suits no other caller, so is not kept.
                return _Checked(binding, check_against_original(self.model, binding, self._user_frame, is_used))
            check_missing_marker(self.model, binding, rows, is_used)
            if self._user_frame is None:
                require_recorded_answers(self.model, binding.frame(rows))
            self._by_columns[columns] = _Checked(binding, rows)
        return self._by_columns[columns]
