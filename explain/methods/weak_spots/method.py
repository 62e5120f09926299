"""The options of `WeakSpots`, and its stages."""

from functools import partial
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from explain.core.method import FeatureMethod, RowLimit
from explain.core.parts import Part
from explain.core.plan import ModelPlan, common_notes
from explain.core.predictions import Predictions, prediction_parts
from explain.core.sampling import Sample
from explain.core.stages import Stages, run_batches, run_parts
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest
from explain.methods.permutation_importance.default_loss import ChosenLoss, choose_loss
from explain.methods.weak_spots.answer import Answer, Request
from explain.methods.weak_spots.result import WeakSpotsResult
from explain.stats.losses import LOSSES, LossName, check_loss
from explain.stats.outputs import Outputs


class WeakSpots(FeatureMethod[WeakSpotsResult]):
    """Find the slices of the rows where a model errs most. Use rows that it was not trained on.

    A slice is a few conditions on features. Slices are sought on some rows, confirmed on others with an allowance for
    the number tried, and measured on the rest. Each is diagnosed: the model may be too high, too low or too sure there,
    or the rows may only be hard to predict.

    References
    ----------
    Chung, Kraska, Polyzotis, Tae and Whang (2019). Slice Finder: automated data slicing for model validation. IEEE
    International Conference on Data Engineering.

    Examples
    --------
    >>> from explain import Explainer, WeakSpots, demo
    >>> flats = demo.flats(5000)
    >>> flats.loc[(flats.district == "Harbour") & (flats.floor >= 6), "rent"] += 600
    >>> result = Explainer(demo.models()["linear"], flats, target="rent").run(WeakSpots())
    >>> worst = result.models[0].spots[0]
    >>> worst.text, worst.diagnosis
    ('district is Harbour and floor is at least 6', 'too_low')
    """

    model_config = ConfigDict(json_schema_extra={"examples": [{"method": "weak_spots", "max_conditions": 2}]})

    method: Literal["weak_spots"] = "weak_spots"
    n_rows: RowLimit = None
    loss: LossName | None = None
    """By default the Brier score, or the error rate for decision scores; for a regressor, any deviance that it was
    fitted under, or else RMSE."""
    max_conditions: Annotated[int, Field(ge=1, le=5)] = 3
    """The most conditions in a slice. Each is on another feature."""
    max_spots: Annotated[int, Field(ge=1, le=50)] = 8
    """The most weak spots to list for each model. Those where the model is wrong are kept first."""

    needs_target = True
    needs_engine = False

    def check(self, study: Study) -> None:
        super().check(study)
        if self.loss is None:
            return
        if LOSSES[self.loss].needs_all_rows:
            message = f"The loss {self.loss!r} is not a mean over rows, so it cannot be divided. Name another loss."
            raise InvalidRequest(message, "analysis.loss")
        for name, model in zip(study.names, study.models, strict=True):
            check_loss(self.loss, Outputs(model.scale, model.classes, study.roles.class_order), name)

    def stages(self, study: Study) -> Stages[WeakSpotsResult]:
        plans = yield from self.plan_models(study, self._choose_loss)
        sample = plans[0].sample

        batches = [prediction_parts(plan, with_classes=plan.details.name == "error_rate") for plan in plans]
        predictions = yield from run_batches(batches)

        request = self._request(study)
        parts = [Part(plan.index, partial(_search, request, plan, predictions[plan.index])) for plan in plans]
        answers = yield from run_parts(parts)

        notes = dict.fromkeys(note for answer in answers for note in answer.notes)
        losses = {answer.model.loss for answer in answers}
        return WeakSpotsResult(
            n_rows=len(sample),
            notes=[*common_notes(sample, plans), *notes],
            provenance=self.provenance(study, loss=losses.pop() if len(losses) == 1 else None),
            n_search_rows=answers[0].n_search_rows,
            n_confirming_rows=answers[0].n_confirming_rows,
            n_measuring_rows=answers[0].n_measuring_rows,
            models=[answer.model for answer in answers],
        )

    def _choose_loss(self, workspace: Workspace, sample: Sample) -> ChosenLoss:
        scale = workspace.outputs.scale
        if self.loss is None and scale != "response":
            return ChosenLoss("brier" if scale == "probability" else "error_rate")
        return choose_loss(self.loss, workspace, sample)

    def _request(self, study: Study) -> Request:
        outcomes = [name for name in (study.roles.target, study.roles.offset) if name in study.dataset.names]
        # Columns of fractions come first, since one of them usually tells all the rows apart.
        fractions = {column.name for column in study.dataset.columns if column.type == "number"}
        columns = sorted([*outcomes, *study.features], key=lambda name: name not in fractions)
        return Request(
            features=list(dict.fromkeys(self.features or study.features)),
            identifying_columns=list(dict.fromkeys(columns)),
            max_conditions=self.max_conditions,
            max_spots=self.max_spots,
            is_loss_named=self.loss is not None,
            n_models=len(study.models),
            seed=self.seed,
        )


def _search(request: Request, plan: ModelPlan[ChosenLoss], blocks: list[Predictions], workspace: Workspace) -> Answer:
    from explain.methods.weak_spots.analysis import find_weak_spots  # It loads Numba.

    return find_weak_spots(request, plan, blocks, workspace)
