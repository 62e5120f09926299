"""The library's entry: models, a table, and a method to run on them."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from joblib import cpu_count

from explain.core.binder import Binder
from explain.core.by_case import keeping_arrays
from explain.core.method import Method
from explain.core.parts import Part
from explain.core.references import Labels
from explain.core.result import Result
from explain.core.roles import Roles
from explain.core.stages import run_stages
from explain.core.study import DATASET, REFERENCE, Study, matched_roles
from explain.core.user_data import UserData
from explain.core.user_model import model_on
from explain.core.watched_run import WatchedRun
from explain.core.where import Where
from explain.core.workspace import Workspace
from explain.errors import ExplainError, InvalidRequest, PredictionFailed
from explain.models.checks.original import UserFrame
from explain.models.checks.unread_columns import without_unread_columns
from explain.models.model import Model
from explain.models.single_thread import on_one_thread
from explain.plotting.table_formats import table_format_of

R = TypeVar("R", bound=Result)


@dataclass(frozen=True)
class _Setup:
    """A study, and the workspaces in which its parts run."""

    study: Study
    workspaces: list[Workspace]
    """For each model."""
    without_model: Workspace

    @classmethod
    def of(cls, names: list[str], models: list[Model], data: Mapping[str, UserData]) -> Self:
        roles = data[DATASET].roles
        tables = {name: each.table for name, each in data.items()}
        infos = {name: table.info for name, table in tables.items()}
        study = Study(models=[model.info for model in models], names=names, tables=infos, roles=roles)
        workspaces = []
        for model in models:
            binders = {name: Binder(model, each.table, _user_frame(each)) for name, each in data.items()}
            workspaces.append(Workspace(tables, roles, binders[DATASET], binders.get(REFERENCE)))
        return cls._with_subset(study, workspaces, Workspace(tables, roles))

    def with_where(self, where: Where | None) -> Self:
        workspaces = [workspace.with_where(where) for workspace in self.workspaces]
        return self._with_subset(self.study, workspaces, self.without_model.with_where(where))

    @classmethod
    def _with_subset(cls, study: Study, workspaces: list[Workspace], without_model: Workspace) -> Self:
        """The rows are at hand, so `where` is applied at once."""
        study = study.model_copy(update={"roles": without_model.roles, "subset": without_model.subset})
        return cls(study, workspaces, without_model)

    def run_part(self, part: Part[object]) -> object:
        workspace = self.without_model if part.model is None else self.workspaces[part.model]
        with on_one_thread():
            return part.work(workspace)


class Explainer:
    """Explains one model, or several side by side, on a table.

    It matches the table's columns to each model, and picks the fastest way to predict that gives the model's own
    numbers. It keeps both, so reuse it for further methods.

    Parameters
    ----------
    models
        A fitted estimator or pipeline, a Booster, or a function from a DataFrame to predictions. For several, a list
        of those, or a dict by name. None for a `Challenger` without a model.
    data
        A frame of pandas, polars or pyarrow, a 2-D array, or a table from `read_table`. To measure error, use rows
        that the models were not trained on.
    target
        The true outcomes: a column's name, or a value for each row. Only methods that measure error need them.
    reference
        A second table like `data`, such as the training rows. `Shap` and `Reasons` then compare cases with its rows.
    n_workers
        How many threads share the work; by default one for each core. They never change the numbers.
    **roles
        `weights` is a column's name, or a weight for each row. So is `offset`, which is added to the model on its link
        scale, as the logarithm of an exposure was in training; `"zero"` gives rates per unit. `class_order` lists the
        classes of an ordinal target, lowest first. `positive_class` is the class that findings and charts speak of.
        `id_column` names the rows: a column's name, an id for each row, or `"index"` for the frame's index.
        `where` keeps some rows, as in `{"region": ["North", "East"], "age": {"min": 18, "max": 25}, "phone": None}`.

    Examples
    --------
    >>> from explain import Explainer, PermutationImportance, demo
    >>> explainer = Explainer(demo.models(), demo.flats(), target="rent")
    >>> result = explainer.run(PermutationImportance(loss="mae"))
    >>> [(model.name, model.importances[0].feature) for model in result.models]
    [('forest', 'area'), ('linear', 'area')]
    """

    def __init__(
        self,
        models: Any,
        data: Any,
        target: Any = None,
        *,
        reference: Any = None,
        n_workers: int | None = None,
        **roles: Any,
    ) -> None:
        if n_workers is not None and n_workers < 1:
            raise InvalidRequest("n_workers must be at least 1. Leave it out to use every core.", "n_workers")
        self.n_workers = n_workers or cpu_count()

        user_data = UserData.of(data, {"target": target, **roles})
        tables = {DATASET: user_data}
        if reference is not None:
            tables[REFERENCE] = UserData.of(reference, {})
        names = []
        found_models = []
        for name, given in _by_name(models):
            model = model_on(given, user_data)
            names.append(name or model.info.estimator)
            found_models.append(model)

        user_frame = _user_frame(user_data)
        narrowed = [without_unread_columns(model, user_frame, user_data.roles.target) for model in found_models]
        self._setup = _Setup.of(names, narrowed, tables)
        self._with_unread_columns = None if narrowed == found_models else _Setup.of(names, found_models, tables)
        self.study = self._setup.study
        self.study.check()
        self._labels = Labels(user_data.table.info.names, user_data.index)
        for workspace in self._setup.workspaces:
            # The check runs now, since the user may go on to change the frame or the model. `run` repeats a refusal.
            with suppress(ExplainError):
                workspace.binding  # noqa: B018
                workspace.reference  # noqa: B018

    def with_where(self, where: Mapping[Any, Any] | None) -> Self:
        """An explainer with this `where` in place of its own, or for every row if it is None. No model is bound again.

        >>> from explain import Explainer, Performance, demo
        >>> explainer = Explainer(demo.models(), demo.flats(), target="rent")
        >>> result = explainer.with_where({"area": {"max": 50}}).run(Performance())
        >>> result.notes[0].code
        'subset'
        """
        matched = matched_roles(Roles.model_validate({"where": where}), self.study.dataset.names).where
        other = copy(self)
        other._setup = self._setup.with_where(matched)
        if self._with_unread_columns is not None:
            other._with_unread_columns = self._with_unread_columns.with_where(matched)
        other.study = other._setup.study
        other.study.check()
        return other

    def run(self, method: Method[R], progress: Callable[..., object] | None = None) -> R:
        """Compute a method, such as `Shap(rows=[0])`, and return its result.

        `progress(completed, total)` is called as the work goes on, and `completed / total` never falls. If it has a
        parameter `seconds_left`, that gets an estimate, or None while there is none.
        """
        if not isinstance(method, Method):
            raise InvalidRequest(f"run takes a method with its options, such as Performance(), not {method!r}.")
        method = method.matched(self._labels)
        setup = self._setup_for(method)
        try:
            return self._run(method, setup, progress)
        except PredictionFailed:
            # The code may read an unread column after all, in a row that the method made up.
            if setup is self._setup and self._with_unread_columns is not None:
                with suppress(ExplainError):
                    method.check(self._with_unread_columns.study)
                    return self._run(method, self._with_unread_columns, progress)
            raise

    def save_table(
        self, method: Method[Result], path: str | os.PathLike[str], progress: Callable[..., object] | None = None
    ) -> None:
        """`run` a method, and write its table to a `.csv` or `.parquet` file.

        The result's cases are never made into Python objects all at once, so there may be millions.
        """
        table_format_of(Path(path))  # refuses any other kind of file before the work starts
        with keeping_arrays():
            self.run(method, progress).save_table(path)

    def _setup_for(self, method: Method[R]) -> _Setup:
        """A column that no model reads is a feature only if the method names it as one."""
        try:
            method.check(self._setup.study)
        except InvalidRequest:
            if self._with_unread_columns is not None:
                with suppress(InvalidRequest):
                    method.check(self._with_unread_columns.study)
                    return self._with_unread_columns
            raise
        return self._setup

    def _run(self, method: Method[R], setup: _Setup, progress: Callable[..., object] | None) -> R:
        def run_stage(parts: Sequence[Part[object]]) -> list[object]:
            is_shared = min(len(parts), self.n_workers) > 1
            return list(pool.map(setup.run_part, parts) if is_shared else map(setup.run_part, parts))

        with on_one_thread(), ThreadPoolExecutor(self.n_workers) as pool:
            if progress:
                return WatchedRun(setup.run_part, pool, self.n_workers, progress).run(method, setup.study)
            return run_stages(method.compute(setup.study), run_stage)


def _user_frame(data: UserData) -> UserFrame | None:
    return None if data.frame is None else UserFrame.of(data.frame, data.has_own_nulls)


def _by_name(models: Any) -> list[tuple[str | None, Any]]:
    """Each model, with the name that the user gave it, if any."""
    if models is None:
        return []
    if isinstance(models, Mapping):
        return [(str(name), model) for name, model in models.items()]
    if isinstance(models, list | tuple):
        return [(None, model) for model in models]
    return [(None, models)]
