"""Which of a served model's outputs is explained, and what it holds: numbers, probabilities or labels."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from explain.errors import PredictionFailed, UnusableModel, listed
from explain.models.adapters.answers import MAX_NUMBERED_CLASSES, AnswerFormat, Trial, answer_format
from explain.models.adapters.remote.description import RemoteModel
from explain.models.adapters.remote.messages import Output
from explain.models.hints import ModelHints
from explain.values import Floats

_GIVE_CLASSES = "For a classifier, give its labels as `classes`, in the order of any probabilities."


def chosen_output(model: RemoteModel, outputs: dict[str, Output]) -> Output:
    """The output that the user named, the only one, or a classifier's probabilities."""
    if model.output is not None:
        if model.output not in outputs:
            raise UnusableModel(f"The model has no output {model.output!r}, only {listed(outputs)}.", "output")
        return _by_class(model, outputs[model.output])
    tables = [output for output in outputs.values() if isinstance(output, pd.DataFrame)]
    if len(outputs) == 1:
        return _by_class(model, *outputs.values())
    if model.classes and len(tables) == 1:  # The others are such as its label.
        return _by_class(model, tables[0])
    if model.classes and not tables:
        table = pd.DataFrame(_by_class(model, pd.DataFrame(outputs)))
        if all(dtype.kind in "if" for dtype in table.dtypes):
            return table
    raise _unknown_outputs(outputs)


def _unknown_outputs(names: Iterable[str]) -> UnusableModel:
    return UnusableModel(
        f"The model has the outputs {listed(names)}. Name the one to explain as `output`. {_GIVE_CLASSES}", "output"
    )


def _by_class(model: RemoteModel, output: Output) -> Output:
    """Named probabilities, in the order of `classes`. The order of a JSON object's keys means nothing."""
    if not model.classes:
        return output
    if isinstance(output, pd.Series):
        return pd.DataFrame({0: output, 1: 1 - output}) if _is_for_first_class(output, model.classes) else output
    names = [name for name in output.columns if isinstance(name, str)]
    if not names:
        return output
    codes = range(len(model.classes))
    chosen = _named_after(model.classes, names) or _named_after(codes, names)
    if chosen is None:
        raise _unknown_outputs(names)
    return output[chosen].set_axis(codes, axis=1)


def _named_after(labels: Sequence[object], names: list[str]) -> list[str] | None:
    """A name for each label, all of one form, such as `no` and `yes`, or `prob_no` and `prob_yes`."""
    texts = [str(label) for label in labels]
    if set(texts) <= set(names):
        return texts
    found = []
    for name in names:
        before, first, after = name.rpartition(texts[0])
        of_this_form = [before + text + after for text in texts]
        if first and set(of_this_form) <= set(names):
            found.append(of_this_form)
    return found[0] if len(found) == 1 else None


def _is_for_first_class(output: "pd.Series[Any]", classes: Sequence[object]) -> bool:
    """Whether one probability has a name such as `prob_no`. The number in `output_0` is only a position."""
    if len(classes) != 2 or output.dtype.kind != "f":
        return False
    name = str(output.name)
    named = [label for label in classes if name.endswith(f"_{label}")]
    if not named or max(named, key=lambda label: len(str(label))) != classes[0]:
        return False
    return isinstance(classes[0], str) or name.lower().startswith(("p_", "prob"))


def format_of(model: RemoteModel, output: Output) -> AnswerFormat:
    """Refuses an output that contradicts the description, in which only a classifier has `classes`."""
    if model.classes is None:
        _require_amounts(model, output)
        return AnswerFormat("number")
    trial = Trial(
        output,
        ModelHints(classes=model.classes),
        target_classes=[],
        recorded_classes=[],
        is_classifier=False,
        is_regressor=False,
        gives_probabilities=False,
    )
    found = answer_format(trial)
    if found.gives_only_labels and model.classes == [1, 0]:  # Here 1.0 is that label, and not the chance of a 0.
        return AnswerFormat("label", list(model.classes), gives_only_labels=True)
    classes = found.classes or []
    has_other_names = any(isinstance(label, str) and label not in model.classes for label in classes)
    if len(classes) != len(model.classes) or has_other_names:
        raise UnusableModel(
            f"The model answers a row with {output.iloc[:1].to_numpy().tolist()[0]!r}, which is neither one of the "
            f"labels {listed(model.classes)} nor their probabilities. Check `classes` and `output`.",
            "classes",
        )
    return found


def _require_amounts(model: RemoteModel, output: Output) -> None:
    if isinstance(output, pd.DataFrame):
        raise UnusableModel(f"The model gives {output.shape[1]} values for each row. {_GIVE_CLASSES}", "classes")
    seen = output.dropna().unique().tolist()
    if seen and output.dtype.kind not in "iuf":
        raise UnusableModel(f"The model returns labels, such as {listed(seen, 5)}. {_GIVE_CLASSES}", "classes")
    are_few = 0 < len(seen) <= min(MAX_NUMBERED_CLASSES, len(output) // 2)
    if model.link is None and are_few and all(number % 1 == 0 for number in seen):
        raise UnusableModel(
            f"The model returns only whole numbers, such as {listed(seen, 5)}, which could be amounts or labels. "
            f'{_GIVE_CLASSES} For a regressor, set `link` to "identity".',
            "classes",
        )


def as_predictions(model: RemoteModel, format: AnswerFormat, output: Output) -> Floats:
    """`[row, output]`, with a classifier's outputs in the order of its `classes`."""
    try:
        predictions = format.outputs(output)
    except (KeyError, TypeError, ValueError):
        raise PredictionFailed(f"{model.url} answered with other values than it did at first.") from None
    found = format.classes or []
    if model.classes and all(isinstance(label, str) for label in found):  # Otherwise they are in that order already.
        return predictions[:, [found.index(label) for label in model.classes]]
    return predictions
