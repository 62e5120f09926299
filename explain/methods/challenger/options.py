"""The options of `Challenger`. They are kept apart from its stages, since the code of every stage reads them."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from explain.core.method import FeatureMethod, RowLimit
from explain.core.references import ArePositions, ColumnName, Position
from explain.core.roles import Label
from explain.core.study import Study
from explain.methods.challenger.candidates import DEFAULT_LEARNERS, BlackBoxName, Candidate, Refine
from explain.methods.challenger.metrics import DEVIANCES, METRICS, Metric
from explain.methods.challenger.result import ChallengerResult
from explain.methods.challenger.target import RequestedKind, Target, read_target
from explain.stats.deviance import deviance_name
from explain.wording import unused_name

MAX_SPLITS = 1000
USUAL_SPLITS = 30
# `auto` makes this many splits with more features than this, or more features times classes.
FEWER_SPLITS = 10
MAX_NARROW_FEATURES = 200
MAX_FEATURES_TIMES_CLASSES = 2000
# The advice that ends each refusal of a model that cannot be refitted.
CANNOT_REFIT = "Give a scikit-learn estimator or pipeline, or give no model and choose a black_box."

TrainingRows = Annotated[list[Position], Field(min_length=2), ArePositions]


class ChallengerOptions(FeatureMethod[ChallengerResult]):
    features: Annotated[list[ColumnName], Field(min_length=1)] | None = None
    """The columns that candidates may use; by default the model's, or with no model all that have no other role."""
    n_rows: RowLimit = None
    candidates: Annotated[list[Candidate], Field(min_length=1, max_length=50)] | None = None
    """The models to compare with the black box; by default, every white box that fits the target."""
    black_box: BlackBoxName = "boosting"
    """The black box if no model is given: `boosting` is tuned, and `xgboost` runs 200 rounds at its defaults."""
    task: RequestedKind | None = None
    """By default the model's. With no model, text and two-valued targets are classes, and other numbers are not."""
    drop_classes: list[Label] = Field(default_factory=list)
    """Classes whose rows are left out."""
    metric: Metric | None = None
    """The metric that decides the verdicts and the winner. By default `auc`; for regression, the deviance that the
    model was fitted under, or else `rmse`."""
    margin: Annotated[float, Field(ge=0)] | None = None
    """How much worse in `metric` still counts as no worse. By default 5% of what the black box gains over a constant
    prediction, but at most 0.01, or for an error 2% of the black box's."""
    refine: Refine = False
    """Changes to try in turn on each white box, keeping those that cross-validation favours; true for a default set."""
    n_splits: Annotated[int, Field(ge=2, le=MAX_SPLITS)] | Literal["auto"] = "auto"
    """How many times the rows are split into training and test rows. `auto` is 30, or 10 with very many features or
    classes."""
    test_size: Annotated[float, Field(ge=0.05, le=0.9)] = 0.3
    """The share of rows that each split holds out for testing."""
    splits: Annotated[list[TrainingRows], Field(min_length=1, max_length=MAX_SPLITS)] | None = None
    """Splits of your own, each as the positions of its training rows. All other rows are its test rows."""
    group_by: ColumnName | None = None
    """A column. Rows that share a value in it stay on one side of every split."""
    order_by: ColumnName | None = None
    """A column of dates or numbers. Test rows then always come after the training rows."""
    group_duplicates: bool | None = None
    """Whether rows with identical features stay on one side of a split. By default, unless they are alike by chance."""
    complete_test_rows: bool = False
    """Whether to leave test rows with a missing feature out of every contender's score."""

    needs_target = True
    needs_model = False
    needs_engine = False


@dataclass(frozen=True)
class Setup:
    """The options, with the defaults that depend on the study filled in. It is small, and every part carries it."""

    options: ChallengerOptions
    """Without `splits`, which can be large. A part is given only the splits that it runs."""
    target: Target
    features: list[str]
    """The columns that candidates may use."""
    metric: Metric
    """The metric that decides the verdicts and the winner."""
    has_model: bool
    deviance_power: float | None
    """Of the deviance that the model was fitted under, if it has one and the target is a number."""

    @classmethod
    def of(cls, options: ChallengerOptions, study: Study, deviance_power: float | None = None) -> "Setup":
        target = read_target(study, options.task, options.drop_classes)
        power = deviance_power if target.kind == "regression" else None
        default_metric = METRICS[target.kind][0] if power is None else deviance_name(power)
        with_a_role = {*study.roles.reserved, options.group_by, options.order_by}
        without_a_role = [name for name in study.dataset.names if name not in with_a_role]
        return cls(
            options=options.model_copy(update={"splits": None}),
            target=target,
            features=options.features or study.features or without_a_role,
            metric=options.metric or default_metric,
            has_model=bool(study.models),
            deviance_power=power,
        )

    @property
    def is_wide(self) -> bool:
        return len(self.features) > MAX_NARROW_FEATURES

    @property
    def has_slow_fits(self) -> bool:
        return self.is_wide or len(self.features) * len(self.target.classes) > MAX_FEATURES_TIMES_CLASSES

    @property
    def n_splits(self) -> int:
        """The option, with `auto` decided."""
        if self.options.n_splits != "auto":
            return self.options.n_splits
        return FEWER_SPLITS if self.has_slow_fits else USUAL_SPLITS

    @property
    def metrics(self) -> tuple[Metric, ...]:
        """All the metrics that are reported."""
        of_model = None if self.deviance_power is None else deviance_name(self.deviance_power)
        return (*METRICS[self.target.kind], *(name for name in DEVIANCES if name in (self.metric, of_model)))

    def candidates(self) -> list[Candidate]:
        """The candidates, each with a name of its own and with its `refine` filled in."""
        given = self.options.candidates
        by_name: dict[str, Candidate] = {}
        for candidate in given or [Candidate(learner=learner) for learner in DEFAULT_LEARNERS[self.target.kind]]:
            name = unused_name(candidate.name or candidate.learner, by_name)
            refine = self.options.refine if candidate.refine is None else candidate.refine
            if not candidate.is_white_box:
                refine = False
            by_name[name] = candidate.model_copy(update={"name": name, "refine": refine})
        return list(by_name.values())
