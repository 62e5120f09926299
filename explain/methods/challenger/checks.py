"""Refusing a request that the metadata shows to be wrong, before any row is read."""

from importlib.util import find_spec
from typing import get_args

from explain.core.study import DATASET, Study
from explain.errors import InvalidRequest, listed
from explain.methods.challenger.candidates import DEFAULT_LEARNERS, BlackBoxName, Candidate
from explain.methods.challenger.metrics import DEVIANCES, METRICS
from explain.methods.challenger.options import CANNOT_REFIT, ChallengerOptions, Setup

# Each of these needs the optional package of the same name.
OPTIONAL_LEARNERS = ("xgboost",)


def check_request(options: ChallengerOptions, study: Study) -> None:
    _check_no_offset(study)
    study.check()
    _check_model(study)
    study.check_target_is_no_feature()
    _check_installed(options, study)
    if study.awaits_subset and study.roles.target is not None:
        return  # The rest depends on which classes the kept rows have.
    setup = Setup.of(options, study)
    _check_features(setup, study)
    _check_splitting(options, study)
    _check_metric(setup, study)
    _check_candidates(setup, study)


def _check_no_offset(study: Study) -> None:
    if study.roles.offset is not None or any(model.needs_offset for model in study.models):
        raise InvalidRequest(
            "challenger fits its models without an offset, so it cannot compare them with one that has an offset. "
            "For counts with an exposure, give no model and no offset, the rate as the target, and the exposure as "
            "the weights.",
            "offset",
        )


def _check_model(study: Study) -> None:
    if len(study.models) > 1:
        raise InvalidRequest("challenger takes at most one model. Run one job for each.", "model_ids")
    if study.models and study.models[0].estimator == "Booster":
        raise InvalidRequest(f"A bare booster cannot be refitted on each split. {CANNOT_REFIT}", "model_ids")


def _check_installed(options: ChallengerOptions, study: Study) -> None:
    learners = [candidate.learner for candidate in options.candidates or []]
    if not study.models:
        learners.append(options.black_box)
    for learner in OPTIONAL_LEARNERS:
        if learner in learners and find_spec(learner) is None:
            raise InvalidRequest(f"{learner} is not installed. Install explain-service[boosters].", "analysis")


def _check_features(setup: Setup, study: Study) -> None:
    field = "analysis.features"
    if study.models:
        study.require_features(setup.options.features or [], field)
    else:
        study.require_columns(setup.options.features or [], field)
    if study.roles.target in (*setup.features, *study.features):
        raise InvalidRequest(f"The target {study.roles.target!r} cannot be a feature too.", field)
    if not setup.features or len(set(setup.features)) < len(setup.features):
        raise InvalidRequest("Give at least one feature besides the target, and each once.", field)


def _check_splitting(options: ChallengerOptions, study: Study) -> None:
    for option, column in (("group_by", options.group_by), ("order_by", options.order_by)):
        if column is None:
            continue
        study.require_columns([column], f"analysis.{option}")
        if options.splits:
            raise InvalidRequest(f"Give splits or {option}, not both.", f"analysis.{option}")
    if options.order_by is not None and study.dataset.column(options.order_by).type in ("text", "boolean"):
        message = f"order_by needs dates or numbers, and {options.order_by!r} holds neither."
        raise InvalidRequest(message, "analysis.order_by")
    last_row = study.tables[DATASET].n_rows - 1
    for number, rows in enumerate(options.splits or []):
        if max(rows) > last_row:
            message = f"The dataset has rows 0 to {last_row}, but split {number} names {max(rows)}."
            raise InvalidRequest(f"{message} Give positions, not labels of an index.", "analysis.splits")


def _check_metric(setup: Setup, study: Study) -> None:
    choices = METRICS[setup.target.kind]
    if setup.target.kind == "regression":
        choices += DEVIANCES
    if setup.metric not in choices:
        message = f"{setup.metric} does not fit this {setup.target.kind} task. Choose from {listed(choices)}."
        raise InvalidRequest(message, "analysis.metric")
    if setup.metric in ("log_loss", "brier") and any(model.scale == "score" for model in study.models):
        raise InvalidRequest(f"The model gives no probabilities for {setup.metric}. Use auc.", "analysis.metric")


def _check_candidates(setup: Setup, study: Study) -> None:
    candidates = setup.candidates()
    if not any(candidate.is_white_box for candidate in candidates):
        white_boxes = listed(DEFAULT_LEARNERS[setup.target.kind])
        raise InvalidRequest(f"Add a white box: one of {white_boxes}.", "analysis.candidates")
    for candidate in candidates:
        try:
            _check_candidate(candidate, setup, study)
        except InvalidRequest as error:
            raise InvalidRequest(f"{candidate.name}: {error}", "analysis.candidates") from None


def _check_candidate(candidate: Candidate, setup: Setup, study: Study) -> None:
    candidate.check_params()
    white_boxes = DEFAULT_LEARNERS[setup.target.kind]
    suitable = (*white_boxes, "tree", *get_args(BlackBoxName))
    for version in candidate.as_given_and_refined():
        if version.learner not in suitable:
            raise InvalidRequest(
                f"{version.learner} does not fit this {setup.target.kind} task. Give class_order if the classes have "
                f"an order, or choose from {listed(white_boxes)}."
            )
        study.require_columns([*version.exclude, *version.recode], "")
        not_features = [name for name in version.recode if name not in setup.features]
        if not_features:
            raise InvalidRequest(f"recode names {listed(not_features)}, which is not a feature.")
    if set(setup.features) <= set(candidate.exclude):
        raise InvalidRequest("It excludes every feature. Leave it at least one.")
