"""The options of `PermutationImportance`, and its stages."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import ConfigDict, Field

from explain.core.correlation import correlation_notes
from explain.core.dimensions import Dimensions
from explain.core.feature_groups import Groups, check_groups, ungrouped
from explain.core.forecast import Options
from explain.core.method import FeatureMethod
from explain.core.parts import Part, check_hours
from explain.core.plan import common_notes
from explain.core.sampling import Sample
from explain.core.stages import Stages, run_concurrently, run_part
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest, LimitExceeded
from explain.methods.permutation_importance.default_loss import (
    ChosenLoss,
    choose_loss,
    deviance_refusal,
    in_place_of_deviance,
)
from explain.methods.permutation_importance.exact import run_exact
from explain.methods.permutation_importance.interval import half_widths
from explain.methods.permutation_importance.loss_increase import LossIncrease
from explain.methods.permutation_importance.plan import (
    ImportanceDetails,
    ImportancePlan,
    estimate_exact_cost,
    is_exact_cheap,
    total_exact_cost,
)
from explain.methods.permutation_importance.result import (
    Importance,
    ModelImportances,
    PermutationImportanceResult,
    Repeats,
)
from explain.methods.permutation_importance.shuffles import draw_donors, run_shuffles
from explain.stats.deviance import power_of
from explain.stats.losses import LOSSES, LossName, check_loss, clipping_message
from explain.stats.outputs import Outputs
from explain.values import Floats, Note

DEFAULT_SHUFFLES = 10
# The most rows times shuffles. Every donor is drawn in advance, and held in memory.
MAX_DONORS = 50_000_000
# A baseline loss below this share of the largest permuted loss is the rounding error of a perfect fit.
ZERO_BASELINE = 1e-12


class PermutationImportance(FeatureMethod[PermutationImportanceResult]):
    """Rank features by how much the loss increases when each is shuffled. Use rows that the model was not trained on.

    Shuffling a feature among the rows breaks its relation to the target. The importance is the loss after that, minus
    the loss before, with a 95% confidence interval. Where it is cheap, the mean over all possible shuffles is computed
    exactly.

    References
    ----------
    Breiman (2001). Random forests. Machine Learning, 45(1).

    Fisher, Rudin and Dominici (2019). All models are wrong, but many are useful: learning a variable's importance by
    studying an entire class of prediction models simultaneously. Journal of Machine Learning Research, 20(177).

    Examples
    --------
    >>> from explain import Explainer, PermutationImportance, demo
    >>> explainer = Explainer(demo.models()["linear"], demo.flats(), target="rent")
    >>> result = explainer.run(PermutationImportance(groups={"size": ["area", "rooms"]}))
    >>> [(row.feature, round(row.ratio, 1)) for row in result.models[0].importances[:2]]
    [('size', 3.2), ('district', 1.9)]
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "permutation_importance", "loss": "mae"}]})

    method: Literal["permutation_importance"] = "permutation_importance"
    loss: LossName | None = None
    """How error is measured. By default, for a regressor, the deviance that it was fitted under, or else `rmse`.
    For a classifier, `brier` if its probabilities score better than a constant's, or else `one_minus_auc`."""
    n_repeats: Annotated[int, Field(ge=1, le=10_000)] | Literal["auto", "exact"] = "auto"
    """How many shuffles to make. `exact` gives every row the values of every row. `auto` is exact where that is cheap,
    and otherwise makes 10 shuffles. So does `exact` where the default loss is `one_minus_auc`."""
    groups: Groups = Field(default_factory=dict)
    """Named sets of features to shuffle together. Their members are not listed alone unless `features` names them."""

    needs_target = True
    breaks_correlations = True

    def check(self, study: Study) -> None:
        super().check(study)
        check_groups(study, self.groups, self._single_features(study.features))
        self._check_loss(study)
        if self.n_repeats != "exact":
            self._check_shuffles(study, DEFAULT_SHUFFLES if self.n_repeats == "auto" else self.n_repeats)

    def n_predictions(self, dimensions: Dimensions) -> float:
        n_rows = dimensions.rows_up_to(self.n_rows)
        taken = set(dimensions.features)
        requested = self._groups(dimensions.features).values()
        groups = [[feature for feature in group if feature in taken] for group in requested]

        def count(n_donors: int) -> float:
            """A row is predicted as it is, and with each distinct value of its donors that is not its own."""
            return n_rows * (1 + sum(dimensions.n_distinct(group, n_donors + 1) - 1 for group in groups))

        if self.n_repeats == "exact":
            return count(n_rows)
        return count(DEFAULT_SHUFFLES if self.n_repeats == "auto" else self.n_repeats)

    def smaller_options(self, study: Study) -> list[Options]:
        """With a count of shuffles, since `auto` may choose the dearer exact importance for few rows."""
        fewer_rows = super().smaller_options(study)
        if isinstance(self.n_repeats, int) and self.n_repeats <= DEFAULT_SHUFFLES:
            return fewer_rows
        return [{**options, "n_repeats": DEFAULT_SHUFFLES} for options in [{}, *fewer_rows]]

    def stages(self, study: Study) -> Stages[PermutationImportanceResult]:
        plans = yield from self.plan_models(study, self._prepare)
        sample = plans[0].sample
        n_repeats = self._resolve_repeats(study, plans)
        increases = yield from self._measure(plans, n_repeats)

        # Only the shuffled predictions themselves show whether they stay within a deviance's domain.
        undefined = [plan for plan in plans if not all(batch.is_defined for batch in increases[plan.index])]
        if undefined:
            for plan in undefined:
                plans[plan.index] = yield from self._without_deviance(plan)
            n_repeats = self._resolve_repeats(study, plans)
            increases = yield from self._measure(plans, n_repeats)

        models = []
        notes = common_notes(sample, plans) + correlation_notes(plans, self._groups(study.features).values())
        for plan in plans:
            model = _model_result(plan, increases[plan.index], sample.shares, n_repeats)
            models.append(model)
            notes += _notes(plan, model, increases[plan.index])
        if self.n_repeats == "exact" and n_repeats != "exact":
            message = f"The default loss, 1 − AUC, has no exact importance, so {n_repeats} shuffles were made."
            notes.append(Note(code="not-exact", message=message))

        losses = {model.loss for model in models}
        loss = models[0].loss if len(losses) == 1 else self.loss
        return PermutationImportanceResult(
            n_rows=len(sample),
            notes=notes,
            provenance=self.provenance(study, n_repeats=n_repeats, loss=loss),
            models=models,
        )

    def _measure(self, plans: list[ImportancePlan], n_repeats: Repeats) -> Stages[list[list[LossIncrease]]]:
        """The loss increases over the whole sample, by model and batch of groups."""
        sample = plans[0].sample
        normalized = replace(sample, weights=sample.shares)
        if n_repeats == "exact":
            runs = {plan.index: run_exact(plan, normalized) for plan in plans}
        else:
            donors = draw_donors(sample.weights, n_repeats, self.seed)
            runs = {plan.index: run_shuffles(plan, normalized, donors) for plan in plans}
        answers = yield from run_concurrently(runs)
        return [[sum(others, first) for first, *others in batches] for batches in answers.values()]

    def _without_deviance(self, plan: ImportancePlan) -> Stages[ImportancePlan]:
        """The plan with another default loss. A deviance that was asked for is refused."""
        fault = "some predictions are 0 or less, or all but 0, before or after shuffling"
        if self.loss is not None:
            raise deviance_refusal(self.loss, plan.name, fault)
        loss = in_place_of_deviance(plan.details.loss, fault)
        details = yield from run_part(Part(plan.index, partial(self._details, loss, plan.sample)))
        return replace(plan, details=details)

    def _check_loss(self, study: Study) -> None:
        for name, model in zip(study.names, study.models, strict=True):
            if self.loss is not None:
                check_loss(self.loss, Outputs(model.scale, model.classes, study.roles.class_order), name)
                self._check_exact(self.loss, name)

    def _check_exact(self, loss: LossName, model_name: str) -> None:
        if self.n_repeats == "exact" and LOSSES[loss].needs_all_rows:
            raise InvalidRequest(
                f"The loss {loss!r} of {model_name!r} is not a mean over rows, so it has no exact importance. "
                "Give n_repeats a count, or name another loss.",
                "analysis.n_repeats",
            )

    def _check_shuffles(self, study: Study, n_repeats: int) -> None:
        n_rows = min(study.dataset.n_rows, self.n_rows or study.dataset.n_rows)
        n_donors = n_rows * n_repeats
        if n_donors > MAX_DONORS:
            message = f"Rows times n_repeats is {n_donors:,}, and the limit is {MAX_DONORS:,}. Reduce either."
            raise LimitExceeded(message, "analysis.n_repeats")
        self.check_size(study, n_repeats * len(self._groups(study.features)), "n_rows, n_repeats or features")

    def _single_features(self, features: list[str]) -> list[str]:
        """The features that are shuffled alone: those that the request names, or else all that are in no group."""
        return self.features or ungrouped(features, self.groups)

    def _groups(self, features: list[str]) -> dict[str, list[str]]:
        """All that is shuffled for a model with these features, by name. A single feature is a group of one."""
        taken = set(features)
        singles = {name: [name] for name in self._single_features(features) if name in taken}
        return singles | self.groups

    def _prepare(self, workspace: Workspace, sample: Sample) -> ImportanceDetails:
        loss = choose_loss(self.loss, workspace, sample)
        return self._details(loss, sample, workspace)

    def _details(self, loss: ChosenLoss, sample: Sample, workspace: Workspace) -> ImportanceDetails:
        groups = self._groups(workspace.binding.features)
        exact_costs = []
        if self.n_repeats in ("auto", "exact") and not LOSSES[loss.name].needs_all_rows:
            exact_costs = [estimate_exact_cost(workspace, group, loss.name, sample) for group in groups.values()]
        return ImportanceDetails(loss.name, loss.reason, groups, exact_costs)

    def _resolve_repeats(self, study: Study, plans: list[ImportancePlan]) -> Repeats:
        """Decide what `auto` means for these models, and refuse an `exact` that would take too long."""
        if self.n_repeats == "auto":
            is_cheap = all(is_exact_cheap(plan, DEFAULT_SHUFFLES) for plan in plans)
            return "exact" if is_cheap else DEFAULT_SHUFFLES
        if self.n_repeats == "exact":
            if any(LOSSES[plan.details.loss].needs_all_rows for plan in plans):  # Only a default loss gets this far.
                self._check_shuffles(study, DEFAULT_SHUFFLES)
                return DEFAULT_SHUFFLES
            nanoseconds = sum(total_exact_cost(plan) for plan in plans)
            check_hours(nanoseconds, "Give n_repeats a count, or reduce n_rows.", "analysis.n_repeats")
        return self.n_repeats


def _model_result(
    plan: ImportancePlan, increases: list[LossIncrease], shares: Floats, n_repeats: Repeats
) -> ModelImportances:
    """`increases` has one item for each batch of groups. Each covers the whole sample, whose weights are `shares`."""
    power = LOSSES[plan.details.loss].power
    by_repeat = np.concatenate([increase.by_repeat for increase in increases])
    half_width = np.concatenate([half_widths(increase, shares, power) for increase in increases])

    def loss_after(mean_increase: Floats) -> Floats:
        return np.maximum(increases[0].baseline + mean_increase, 0) ** power

    baseline_loss = loss_after(np.zeros(1)).item()
    permuted_losses = loss_after(by_repeat.mean(axis=1)).tolist()
    has_ratios = baseline_loss > ZERO_BASELINE * max(permuted_losses, default=0)

    importances = []
    for index, name in enumerate(plan.details.groups):
        permuted_loss = permuted_losses[index]
        difference = permuted_loss - baseline_loss
        importance = Importance(
            feature=name,
            permuted_loss=permuted_loss,
            difference=difference,
            ratio=permuted_loss / baseline_loss if has_ratios else None,
            interval=(difference - half_width[index], difference + half_width[index]),
            repeats=[] if n_repeats == "exact" else loss_after(by_repeat[index]).tolist(),
        )
        importances.append(importance)
    return ModelImportances(
        name=plan.name,
        engine=plan.engine,
        scale=plan.outputs.scale,
        loss=plan.details.loss,
        deviance_power=power_of(plan.details.loss, plan.outputs.deviance_power),
        baseline_loss=baseline_loss,
        n_repeats=n_repeats,
        importances=sorted(importances, key=lambda importance: -importance.difference),
    )


def _notes(plan: ImportancePlan, model: ModelImportances, increases: list[LossIncrease]) -> list[Note]:
    notes = []
    if plan.details.loss_reason:
        notes.append(plan.note("default-loss", plan.details.loss_reason))
    if any(importance.ratio is None for importance in model.importances):
        notes.append(plan.note("zero-baseline", "The baseline loss is 0, but for rounding, so there are no ratios."))
    n_clipped = sum(increase.n_clipped for increase in increases)
    if n_clipped:
        n_rows = len(plan.sample)
        n_all = len(model.importances) * n_rows * (n_rows if model.n_repeats == "exact" else model.n_repeats)
        notes.append(plan.note("log-loss-clipped", clipping_message(n_clipped, n_all, "shuffled predictions")))
    return notes
