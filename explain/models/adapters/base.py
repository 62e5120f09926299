"""What an adapter provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from explain.errors import PredictionFailed
from explain.models.adapters.manifest import FolderFormat
from explain.models.binding.expectations import CategoryDtypes, DistinctValues, Expectation
from explain.models.hints import ModelHints
from explain.models.info import LinkName, Scale, Task
from explain.models.offsets import OffsetRule
from explain.models.trees.encoding import TreeModel
from explain.models.trees.forest import Unsupported
from explain.values import Floats

# A DataFrame, an array or a sparse matrix: whatever the steps before a model put out.
Inputs = Any


class CannotRefit(Exception):
    """A model cannot be fitted again. The message is a clause that says why, such as "a part of it is frozen"."""


CONTINUED_TRAINING = "it has more rounds than its settings give, so it went on from another model, which is not kept"


@dataclass(frozen=True)
class NativeFormat:
    """A library's own file format, and the objects that are saved in it."""

    description: str
    """For messages, such as "a native LightGBM text file"."""
    how_to_save: str
    """A sentence for users who sent another kind of file."""
    matches_file: Callable[[bytes], bool]
    """Whether a file that starts with these bytes is in this format."""
    matches_model: Callable[[object], bool]
    """Whether an object is saved in this format, and not as a skops file."""
    read: Callable[[bytes, ModelHints], "ModelAdapter"]
    """Check a file, and load it as a model that predicts on one thread."""
    write: Callable[[Any], bytes]


class Contents(NamedTuple):
    """The model that an object holds or is."""

    model: Any
    features: list[str] | None = None
    """The names of its columns, if they are known apart from it."""


class ModelAdapter(ABC):
    """One model of one library, behind the interface that the rest of the package uses.

    An adapter covers a single model. For a pipeline or a wrapper, `explain.models.pipelines` finds the models inside,
    and asks the adapter of each.

    Only `predict` is required. The defaults describe a regressor that reveals nothing about itself.
    """

    package: ClassVar[str | None] = None
    """The top-level package whose objects this adapter takes."""
    distribution: ClassVar[str | None] = None
    """The name under which results record the library's release."""
    is_user_code: bool = True
    """Whether the model may do what no library does: write into its input, or let one row affect another."""
    computes_in_float32: ClassVar[bool] = False
    """Whether a row's prediction may change with its batch by the rounding of single precision."""

    def __init__(self, model: Any) -> None:
        self.model = model

    @classmethod
    def takes(cls, model: object) -> bool:
        """Whether it covers this object of its `package`. Any other is treated like a class of the user's own."""
        return True

    def contents(self, sample: pd.DataFrame | None) -> Contents:
        """What to explain when the user gives this object. `sample` holds their columns that have no role."""
        return Contents(self.model)

    @property
    def has_sklearn_interface(self) -> bool:
        """Whether the model's own methods give its outputs. If not, the adapter stands in its place."""
        return False

    # What it predicts

    @property
    def name(self) -> str:
        return type(self.model).__name__

    @property
    def url(self) -> str | None:
        """Where it is called, if it is served elsewhere."""
        return None

    @property
    def classes(self) -> Any:
        """A classifier's labels as an array or a list, in the order of its outputs. None for a regressor."""
        return None

    @property
    def knows_classes(self) -> bool:
        """False if its `classes` are only the codes 0, 1, 2 and so on, since it does not record their labels."""
        return True

    @property
    def task(self) -> Task:
        if self.classes is None:
            return "regression"
        return "binary" if len(self.classes) == 2 else "multiclass"

    @property
    def scale(self) -> Scale:
        return "response" if self.classes is None else "probability"

    @property
    def gives_only_labels(self) -> bool:
        """Whether a classifier's probabilities are only 1 for the label that it predicts, and 0 for the others."""
        return False

    @property
    def threshold(self) -> float | None:
        """The second class's probability from which a binary classifier predicts it, if it was given one."""
        return None

    @property
    def link(self) -> LinkName:
        return "identity"

    @property
    def knows_link(self) -> bool:
        """False where `link` is `identity` only because nothing tells what it is. The user may then give it."""
        return self.link != "identity" or not self.is_user_code

    @property
    def deviance_power(self) -> float | None:
        """The Tweedie power of the deviance that it was fitted under: 1 for Poisson, 2 for gamma. Else None."""
        return None

    @property
    def needs_offset(self) -> bool:
        """Whether it is certain that the model was fitted with an offset, which `predict` leaves out."""
        return False

    def offset_rule(self) -> OffsetRule:
        """How an offset changes what `predict` gives."""
        return OffsetRule()

    @property
    def n_targets(self) -> int:
        return 1

    def require_fitted_predictor(self, ends_pipeline: bool) -> None:
        """Raise `UnusableModel` unless the model is a fitted classifier or regressor."""
        return

    def require_target(self, target: pd.Series) -> None:
        """Raise `Mismatch` if the model's record shows that it predicts something other than this target."""
        return

    # What it takes

    rewrites_feature_names: ClassVar[bool] = False
    """Whether `feature_names` may differ from the names that it was given in training."""

    @property
    def feature_names(self) -> list[str] | None:
        """The names of the columns that it was fitted on, if it knows them."""
        return None

    @property
    def was_fitted_on_frame(self) -> bool:
        """Whether it shows that it was given a DataFrame."""
        return self.feature_names is not None

    @property
    def n_features(self) -> int | None:
        return None

    def expectations(self, n_columns: int) -> list[Expectation]:
        """How it reads each of its columns, and the levels that it knows."""
        return [Expectation({"unknown"}) for _ in range(n_columns)]

    def category_dtypes(self, distinct_values: DistinctValues) -> CategoryDtypes:
        """The columns that it needs as pandas categoricals. The dataset's values can complete what it recorded."""
        return {}

    # Predicting

    @abstractmethod
    def predict(self, inputs: Inputs) -> Floats:
        """`[row, output]`, on the model's `scale`. A classifier has an output for each class."""

    def predict_labels(self, inputs: Inputs) -> ArrayLike:
        """The class that a classifier gives each row."""
        labels = pd.Index(self.classes).to_numpy()
        return np.asarray(labels[self.predict(inputs).argmax(axis=1)])

    def margins(self, inputs: Inputs) -> Floats:
        """`[row, margin]`: a classifier's scores before its `link`."""
        raise PredictionFailed("The model gives no log-odds.")

    def read_trees(self, inputs: Inputs) -> TreeModel:
        """The model as a flat forest, for inputs of this kind. Raises `Unsupported` if it is not made of trees."""
        raise Unsupported

    def single_threaded_copy(self, copy_part: Callable[[Any], Any]) -> Any:
        """The model, set to run silently on one thread, with the original unchanged.

        `copy_part` does the same for any value that the model holds, such as a list of other models.
        """
        return self.model

    def calling(self, given: Any) -> "ModelAdapter":
        """For an adapter that was read from the user's object `given`: one that predicts by that object's own call."""
        return self

    # Hints and the hash

    @property
    def applied_hints(self) -> frozenset[str]:
        """The names of the hints that this adapter has applied itself."""
        return frozenset()

    def require_hints(self, hints: ModelHints) -> None:
        """Raise `UnusableModel` if the model cannot predict properly without a hint that is absent."""
        return

    def with_levels(self, hints: ModelHints) -> "ModelAdapter | None":
        """An adapter of the same model that uses `hints.levels`. None if the model cannot be told its levels."""
        return None

    takes_missing_hint: ClassVar[bool] = False

    def set_missing(self, marker: float) -> None:
        """Make the model, which is a private copy, take this number for a missing value."""
        raise NotImplementedError

    @property
    def possible_missing_markers(self) -> tuple[float, ...]:
        """The numbers that it may have taken for missing values in training, without recording that."""
        return ()

    def require_no_missing_marker(self, inputs: Inputs) -> None:
        """Raise `Mismatch` if one of those numbers is in the inputs, and there are signs that it was such a marker."""
        return

    def hashed_contents(self) -> list[object]:
        """What the model's hash is computed from."""
        return [self.model]

    # Fitting it again

    needs_consecutive_labels: ClassVar[bool] = False
    """Whether the classes in its training rows must be 0, 1, 2 and so on, with none skipped."""

    @property
    def estimator_to_refit(self) -> Any:
        return self.model

    @property
    def was_weighted(self) -> bool:
        """Whether it shows that its `fit` was given row weights."""
        return False

    @property
    def has_settings_by_position(self) -> bool:
        """Whether it names columns by their positions, as monotone constraints do."""
        return False

    def unfitted_copy(self) -> Any:
        """A new estimator with the same settings."""
        raise CannotRefit("it does not keep the settings that it was fitted with")

    def prepare_refit(self, seed: int, fitted: Any) -> None:
        """Change this part of an unfitted copy, so that it is fitted on any subset of rows as its original was on all.

        `fitted` is that original, or None if the model has no fitted part in this place. Raises `CannotRefit` if the
        original shows that its `fit` was told something that cannot be told again.
        """
        return

    def weights_parameter(self) -> str | None:
        """The keyword through which `fit` takes row weights, if it has one."""
        return None

    @classmethod
    def new_estimator(cls, is_classifier: bool, settings: Mapping[str, object], seed: int) -> Any:
        """An unfitted estimator that runs on one thread. Only a library that a challenger can name needs this."""
        raise NotImplementedError

    # Its files

    native_format: ClassVar[NativeFormat | None] = None
    folder_format: ClassVar[FolderFormat | None] = None
    """If it saves a model as a folder around another library's file, how to read that."""
    can_be_uploaded: ClassVar[bool] = True
    """False if its models can be explained only as live objects."""
    file_marks: ClassVar[Sequence[bytes]] = ()
    """If so, patterns of its files' first bytes or of the names in its archives, so that a refusal can name it."""
    skops_classes: ClassVar[Mapping[str, Sequence[str]]] = {}
    """By module, the library's classes that a skops file may hold, in addition to those in `files/allowed.toml`."""

    def state_to_save(self) -> dict[str, Any] | None:
        """The attributes to save in a skops file, if some that only training needs cannot be saved. Else None."""
        return None

    @classmethod
    def check_saved_state(cls, class_name: str, read_state: Callable[[], dict[str, Any]]) -> None:
        """Check, and perhaps change, the attributes of an object in a skops file before the object is built."""
        return

    def check_loaded(self) -> None:
        """Check an object that came from a skops file, and drop any of its settings that point outside the file."""
        return
