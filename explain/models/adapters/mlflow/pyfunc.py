"""MLflow's `pyfunc` models, as `mlflow.pyfunc.load_model` returns them."""

from typing import Any

import pandas as pd

from explain.models.adapters.base import Contents, ModelAdapter
from explain.models.adapters.mlflow.folder import FOLDER_FORMAT
from explain.models.binding.stated_types import as_stated_dtype
from explain.models.outputs import as_columns
from explain.values import Floats

# These flavours hand the rows to a model that has an adapter of its own.
_TRANSPARENT_FLAVOURS = ("mlflow.sklearn", "mlflow.xgboost", "mlflow.lightgbm", "mlflow.catboost", "mlflow.statsmodels")


class MlflowAdapter(ModelAdapter):
    """A pyfunc model is a package around another model, and that one is explained."""

    package = "mlflow"
    distribution = "mlflow"
    can_be_uploaded = False
    folder_format = FOLDER_FORMAT

    @classmethod
    def takes(cls, model: object) -> bool:
        return type(model).__name__ == "PyFuncModel"

    def contents(self, sample: pd.DataFrame | None) -> Contents:
        """The model inside, since the package's `predict` gives only a classifier's labels. Else a function."""
        schema = self.model.metadata.get_input_schema()
        has_columns = schema is not None and schema.has_input_names() and not schema.is_tensor_spec()
        names = [str(name) for name in schema.input_names()] if has_columns else None
        if self.model.loader_module in _TRANSPARENT_FLAVOURS:
            return Contents(self.model.get_raw_model(), names)
        return Contents(_WithSignature(self.model), names)

    def predict(self, inputs: pd.DataFrame) -> Floats:
        return as_columns(_WithSignature(self.model)(inputs))


class _WithSignature:
    """The package's `predict`, for rows of any dtypes. MLflow refuses even an int64 where it expects a double."""

    def __init__(self, package: Any) -> None:
        self.package = package
        is_python_model = package.loader_module == "mlflow.pyfunc.model"
        self.__name__ = type(package.unwrap_python_model() if is_python_model else package).__name__

    def __call__(self, frame: pd.DataFrame) -> Any:
        schema = self.package.metadata.get_input_schema()
        if schema is None:
            return self.package.predict(frame)
        if schema.is_tensor_spec() and not schema.has_input_names():
            return self.package.predict(frame.to_numpy(schema.numpy_types()[0]))
        dtypes = map(pd.api.types.pandas_dtype, schema.pandas_types())
        columns = [as_stated_dtype(column, dtype) for (_, column), dtype in zip(frame.items(), dtypes, strict=True)]
        names = schema.input_names() if schema.has_input_names() else frame.columns
        return self.package.predict(pd.concat(columns, axis=1).set_axis(names, axis=1))
