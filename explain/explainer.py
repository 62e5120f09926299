"""The library's entry: models, a table, and a method to run on them."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from joblib import cpu_count

from explain.analysis.method import Method
from explain.analysis.parts import Part, drive
from explain.analysis.result import Result
from explain.analysis.study import Roles, Study
from explain.analysis.workspace import Workspace
from explain.errors import InvalidRequest, UnreadableTable
from explain.models.files.boosters import is_booster
from explain.models.functions import behind_method
from explain.models.model import Model
from explain.models.quiet import on_one_thread
from explain.tables.table import Table

R = TypeVar("R", bound=Result)


class Explainer:
    """Explains one model, or several side by side, on a table.

    `models` is a fitted estimator, a Booster, a function from a DataFrame to predictions, or a dict of those by name.
    It keeps what it learns of them, so reuse it for further methods. `target` and `weights` each name a column, or hold
    a value for each row, in order. `n_workers` threads share the work (by default one for each core), and never change
    the numbers.
    """

    def __init__(
        self,
        models: Any,
        data: pd.DataFrame | np.ndarray | Table,
        target: Any = None,
        *,
        weights: Any = None,
        class_order: Sequence[Any] | None = None,
        n_workers: int | None = None,
    ) -> None:
        if isinstance(data, np.ndarray) and data.ndim == 2:
            data = pd.DataFrame(data)
        if not isinstance(data, pd.DataFrame | Table):
            raise UnreadableTable(f"The data must be a pandas DataFrame or a 2-D array, not {type(data).__name__}.")
        if n_workers is not None and n_workers < 1:
            raise InvalidRequest("n_workers must be at least 1. Leave it out to use every core.", "n_workers")
        if isinstance(data, pd.DataFrame):
            data, target = _with_column(data, target, "target")
            data, weights = _with_column(data, weights, "weights")
        table = data if isinstance(data, Table) else Table.from_frame(data)
        roles = Roles(target=target, weights=weights, class_order=None if class_order is None else list(class_order))
        named = _by_name(models)
        ready = [_as_model(model, data, roles) for _, model in named]
        names = [name or model.info.estimator for (name, _), model in zip(named, ready, strict=True)]

        self.study = Study(models=[model.info for model in ready], names=names, table=table.info, roles=roles)
        self.study.check()
        self.n_workers = n_workers or cpu_count()
        self._workspaces = {
            index: Workspace(self.study, table, model) for index, model in [(None, None), *enumerate(ready)]
        }

    def run(self, method: Method[R], progress: Callable[[int, int], None] | None = None) -> R:
        """Compute a method. `progress` is told how many parts are done, of how many so far."""
        if not isinstance(method, Method):
            raise InvalidRequest(f"run takes a method with its options, such as Performance(), not {method!r}.")
        method.check(self.study)
        completed = 0

        def run_stage(parts: Sequence[Part]) -> list[Any]:
            nonlocal completed
            answers, total = [], completed + len(parts)
            for answer in (pool.map if min(len(parts), self.n_workers) > 1 else map)(self._run_part, parts):
                answers.append(answer)
                completed += 1
                if progress:
                    progress(completed, total)
            return answers

        with on_one_thread(), ThreadPoolExecutor(self.n_workers) as pool:
            return drive(method.stages(self.study), run_stage)

    def _run_part(self, part: Part) -> Any:
        with on_one_thread():
            return part.work(self._workspaces[part.model])


def _with_column(frame: pd.DataFrame, given: Any, role: str) -> tuple[pd.DataFrame, Any]:
    """The frame and the name of its column for a role, which is added if values were given."""
    if not pd.api.types.is_list_like(given):
        return frame, given
    values = pd.DataFrame(given)
    if values.shape != (len(frame), 1):
        raise InvalidRequest(
            f"{role} must name a column, or hold one value for each of the {len(frame):,} rows. "
            f"It has the shape {values.shape}.",
            role,
        )
    is_indexed = isinstance(given, pd.Series | pd.DataFrame) and not given.index.equals(frame.index)
    if is_indexed and not isinstance(frame.index, pd.RangeIndex) and given.index.isin(frame.index).all():
        raise InvalidRequest(f"The index of {role} has the data's rows in another order. Put both in one order.", role)
    name, column = values.columns[0], values.iloc[:, 0].set_axis(frame.index)
    name = name if isinstance(name, str) else role
    while name in frame.columns and not frame[name].equals(column):
        name += "_"
    return frame.assign(**{name: column}), name


def _by_name(models: Any) -> list[tuple[str | None, Any]]:
    if isinstance(models, Mapping):
        return [(str(name), model) for name, model in models.items()]
    if isinstance(models, list | tuple):
        return [(None, model) for model in models]
    return [] if models is None else [(None, models)]


def _as_model(model: Any, data: pd.DataFrame | Table, roles: Roles) -> Model:
    if isinstance(model, Model):
        return model
    model = behind_method(model)
    if isinstance(data, Table):
        return Model.of(model)
    features = data[[name for name in data.columns if str(name) not in roles.reserved]]
    is_estimator = hasattr(model, "fit") or is_booster(model)
    return Model.of(model, sample=features) if is_estimator else Model.of_function(model, features)
