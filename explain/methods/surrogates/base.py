"""What both surrogates share: the held-out rows, the features, the model's predictions and the notes on fidelity."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import numpy as np
from pydantic import Field

from explain.core.method import FeatureMethod, Result_co
from explain.core.parts import Part, divide
from explain.core.plan import ModelPlan
from explain.core.sampling import Sample, at_rows, generator
from explain.core.scales import on_scale
from explain.core.screening import taken_features
from explain.core.stages import Stages, run_batches
from explain.core.study import Study
from explain.core.workspace import Workspace
from explain.errors import InvalidRequest
from explain.methods.surrogates.fidelity import TRUSTED_R2, share_in_words
from explain.methods.surrogates.result import Fidelity
from explain.values import Bools, Floats, Ints, Note
from explain.whitebox.features import Design, Feature

# Predicting a row from scratch costs about this many times as much as predicting it with one changed value.
WHOLE_ROW_COST = 10
MIN_PART_ROWS = 2048


class Surrogate(FeatureMethod[Result_co]):
    """A method that fits a readable model to each model's predictions."""

    holdout: Annotated[float, Field(ge=0, le=0.9)] = 0.25
    """The share of rows that is held out of the surrogate's fit, to measure its fidelity on."""

    def check(self, study: Study) -> None:
        super().check(study)
        for index, name in enumerate(study.names):
            if self.features and set(self.features).isdisjoint(study.features_of(index)):
                raise InvalidRequest(f"{name!r} takes none of these features. Add one of its own.", "analysis.features")

    def _held_out_rows(self, sample: Sample) -> Bools:
        n_held_out = int(self.holdout * len(sample))
        return generator(self.seed, "holdout").permutation(len(sample)) < n_held_out

    def _design(self, workspace: Workspace, sample: Sample) -> Design:
        """The sample's values of the features that the surrogate may use, encoded as numbers."""
        binding = workspace.binding
        columns = []
        for name in taken_features(workspace, self.features):
            column = at_rows(binding.column(name), sample.rows)
            columns.append((Feature.of(name, column, binding.kind(name)), column))
        return Design.of(columns)

    def _fidelity_notes(self, plan: ModelPlan[None], fidelity: Fidelity, noun: str, advice: str) -> list[Note]:
        """Warn of a fidelity that is low or undefined. `noun` names the surrogate, and `advice` follows a low R²."""
        if fidelity.r2 is None:
            return [plan.note("undefined-fidelity", "The predictions are the same in all rows, so there is no R².")]
        if fidelity.r2 < TRUSTED_R2:
            message = f"The {noun} reproduces {share_in_words(fidelity.r2)} of the variance of the predictions."
            return [plan.note("poor-surrogate", f"{message} {advice}")]
        if self.holdout and fidelity.r2_holdout is None:
            return [plan.note("undefined-fidelity", "The held-out rows are too few or too alike to give an R².")]
        return []


def predict_sample(plans: Sequence[ModelPlan[None]], *, on_link: bool = False) -> Stages[list[Floats]]:
    """One stage. Returns each model's predictions for the sample, as `[row, output]`."""
    batches = []
    for plan in plans:
        rows = plan.sample.rows
        blocks = divide(len(rows), WHOLE_ROW_COST * plan.cost, MIN_PART_ROWS)
        batches.append([Part(plan.index, partial(_predict, rows[block], on_link)) for block in blocks])
    answers = yield from run_batches(batches)
    return [np.concatenate(of_model) for of_model in answers]


def _predict(rows: Ints, on_link: bool, workspace: Workspace) -> Floats:
    # The surrogate sees only the features, so it would credit them with whatever the offset does.
    workspace = workspace.at_zero_offset
    engine, _ = on_scale(workspace, on_link)
    margins = engine.margins(workspace.bound.rows(rows))
    return engine.link.respond(margins)
