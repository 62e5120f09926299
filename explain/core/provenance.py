"""Where a result came from."""

from functools import cache
from importlib.metadata import version
from typing import Any, Self

from explain.core.roles import Roles
from explain.core.study import REFERENCE, Study
from explain.values import Value


class ModelProvenance(Value):
    hash: str
    estimator: str
    versions: dict[str, str]


class Provenance(Roles):
    """All that is needed to get the same numbers again. `positive_class` is the one that was used, named or not."""

    options: dict[str, Any]
    """The analysis, with every default filled in."""
    dataset_hash: str
    reference_hash: str | None = None
    """Of the reference table, if one was used."""
    models: list[ModelProvenance]
    versions: dict[str, str]

    @classmethod
    def of(cls, study: Study, options: dict[str, Any], uses_reference: bool = False) -> Self:
        models = [
            ModelProvenance(hash=model.hash, estimator=model.estimator, versions=model.versions)
            for model in study.models
        ]
        reference = study.tables.get(REFERENCE) if uses_reference else None
        return cls(
            **study.roles.given,
            options=options,
            dataset_hash=study.dataset.hash,
            reference_hash=reference.hash if reference else None,
            models=models,
            versions=_versions(),
        )


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("explain-service", "numpy", "pandas")}
