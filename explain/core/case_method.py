"""The options of the methods that explain single cases."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from explain.core.cases import Cases, Ids, Records, Rows, check_cases
from explain.core.forecast import Options, round_numbers_below
from explain.core.method import Method, Result_co
from explain.core.sampling import Sample
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest

DrawnRows = Annotated[int, Field(ge=1)] | Literal["auto"] | None


class CaseMethod(Method[Result_co]):
    """A method that explains the cases that a request names, or else some random rows. A plan's `sample` is those."""

    rows: Rows | None = None
    """The positions of rows to explain, counted from 0, in place of `n_rows`."""
    ids: Ids | None = None
    """The ids of rows to explain, in place of `n_rows`. They are values of `id_column`."""
    records: Records | None = None
    """New cases to explain, in place of rows. Each gives a value for every feature, and may give its id."""

    prepared_from: ClassVar[tuple[str, ...]] = ()

    def check(self, study: Study) -> None:
        super().check(study)
        check_cases(study, self.rows, self.ids, self.records, "rows")
        if self.rows == []:
            raise InvalidRequest("rows is empty. Name some, or leave it out for a sample.", "analysis.rows")

    def smaller_options(self, study: Study) -> list[Options]:
        """Fewer cases, unless the request names them."""
        if self._n_named:
            return []
        return [{"n_rows": n_rows} for n_rows in round_numbers_below(self._n_cases(study), 1)]

    @property
    def _n_named(self) -> int:
        return len(self.records or self.ids or self.rows or [])

    def _n_cases(self, study: Study) -> int:
        n_all = study.dataset.n_rows
        return self._n_named or min(self._resolve_n_rows(study) or n_all, n_all)

    def _sample(self, workspace: Workspace) -> Sample:
        """Named cases all have a weight of 1."""
        if self.records:
            positions = np.arange(len(self.records))
        elif self.ids:
            positions = workspace.row_ids.rows_of(self.ids)
        elif self.rows:
            positions = workspace.named_rows(self.rows, "rows")
        else:
            return super()._sample(workspace)
        return Sample(positions, np.ones(len(positions)))

    def _cases(self, sample: Sample) -> Cases:
        return Cases(sample.rows, self.records)
