"""A model behind a URL.

Its server can swap it at any time, or spread requests over two versions. So a run starts by taking a snapshot: what the
model predicts for some reference rows. Every later request carries those rows too, and its answer is used only if they
come back the same.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from explain.errors import ModelChanged, ModelUnavailable, PredictionFailed, UnusableModel, listed
from explain.models.adapters.answers import AnswerFormat
from explain.models.adapters.base import CannotRefit, ModelAdapter, NativeFormat
from explain.models.adapters.remote import invocations, open_inference
from explain.models.adapters.remote.description import RemoteModel, is_description, parse_description
from explain.models.adapters.remote.messages import Output, Row, json_rows
from explain.models.adapters.remote.open_inference import Tensor
from explain.models.adapters.remote.outputs import as_predictions, chosen_output, format_of
from explain.models.adapters.remote.transport import post_json
from explain.models.agreement import Difference
from explain.models.binding.expectations import Expectation
from explain.models.hints import ModelHints
from explain.models.info import LinkName
from explain.models.outputs import bounded, model_errors_reported
from explain.values import Cell, Floats, Value

N_REFERENCE_ROWS = 64
# Reference rows take up at most this share of a request.
MAX_REFERENCE_SHARE = 0.25


class Signature(Value):
    """What a request must say of its columns, beyond their names."""

    inputs: list[Tensor]
    dates: list[str]


class Snapshot(Value):
    """How a served model answered at one time."""

    signature: Signature
    format: AnswerFormat
    version: str | None
    rows: list[list[Cell]]
    """The reference rows."""
    predictions: list[list[float]]
    digest: str
    """Of the version, and of the predictions for all the rows that were tried."""


class RemoteAdapter(ModelAdapter):
    """Without a `snapshot`, it knows only what its description says."""

    model: RemoteModel

    def __init__(self, model: RemoteModel, snapshot: Snapshot | None = None) -> None:
        super().__init__(model)
        self.snapshot = snapshot

    @property
    def name(self) -> str:
        return self.model.name or "RemoteModel"

    @property
    def url(self) -> str:
        return self.model.url

    @property
    def classes(self) -> list[Any] | None:
        return self.model.classes

    @property
    def gives_only_labels(self) -> bool:
        return self.snapshot is not None and self.snapshot.format.gives_only_labels

    @property
    def link(self) -> LinkName:
        if self.model.link == "logit" and self.task == "multiclass":
            return "softmax"
        return self.model.link or "identity"

    @property
    def knows_link(self) -> bool:
        return self.model.link is not None

    @property
    def feature_names(self) -> list[str]:
        return self.model.features

    @property
    def n_features(self) -> int:
        return len(self.model.features)

    def expectations(self, n_columns: int) -> list[Expectation]:
        texts = set(self.model.text_features or ())
        return [Expectation({"text" if name in texts else "unknown"}) for name in self.model.features]

    @property
    def applied_hints(self) -> frozenset[str]:
        return frozenset({"classes"})

    def unfitted_copy(self) -> Any:
        raise CannotRefit("it is behind a URL, where it can only predict")

    def take_snapshot(self, sample: pd.DataFrame) -> Snapshot:
        """Try the model on these rows. It may fail on rows that no method will use, so complete ones are enough."""
        inputs = open_inference.declared_inputs(self.model) if self.model.protocol == "open_inference" else []
        dates = [name for name, dtype in zip(self.feature_names, sample.dtypes, strict=True) if dtype.kind == "M"]
        signature = Signature(inputs=inputs, dates=dates)
        sample = self._with_missing_text(sample)
        complete = sample[~(sample.isna() | sample.isin([np.inf, -np.inf])).any(axis=1)]
        if 0 < len(complete) < len(sample):
            with suppress(PredictionFailed):
                return self._snapshot_of(json_rows(sample), signature)
            sample = complete
        return self._snapshot_of(json_rows(sample), signature)

    def _snapshot_of(self, rows: list[Row], signature: Signature) -> Snapshot:
        answers = [self._call(batch, signature) for batch in _batches(rows, self.model.max_batch_rows)]
        by_batch: list[Any] = [output for output, _ in answers]
        output: Output = pd.concat(by_batch, ignore_index=True)
        _, version = answers[0]
        with model_errors_reported():
            format = format_of(self.model, output)
        predictions = bounded(as_predictions(self.model, format, output))
        reference = np.unique(np.linspace(0, len(rows) - 1, N_REFERENCE_ROWS).astype(int))
        # The last digits may depend on the order in which the server's threads add.
        rounded = [f"{number:.6g}" for number in predictions.ravel()]
        return Snapshot(
            signature=signature,
            format=format,
            version=version,
            rows=[list(rows[position]) for position in reference],
            predictions=predictions[reference].tolist(),
            digest=hashlib.sha256(repr((version, rounded)).encode()).hexdigest(),
        )

    def predict(self, inputs: pd.DataFrame) -> Floats:
        snapshot = self.snapshot or self.take_snapshot(inputs)
        n_carried = min(len(snapshot.rows), int(self.model.max_batch_rows * MAX_REFERENCE_SHARE))
        carried = snapshot.rows[:n_carried]
        by_batch = []
        for batch in _batches(json_rows(self._with_missing_text(inputs)), self.model.max_batch_rows - n_carried):
            predictions = self._predict_batch([*carried, *batch], snapshot)
            self._require_unchanged(predictions[:n_carried], snapshot)
            by_batch.append(predictions[n_carried:])
        if n_carried < len(snapshot.rows):
            batches = _batches(snapshot.rows, self.model.max_batch_rows)
            self._require_unchanged(np.vstack([self._predict_batch(batch, snapshot) for batch in batches]), snapshot)
        return np.vstack(by_batch)

    def _with_missing_text(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Binding writes missing text as an empty string, which the server would take for a level."""
        texts = self.model.text_features
        return frame.replace(dict.fromkeys(texts, ""), np.nan) if texts else frame

    def _predict_batch(self, rows: Sequence[Row], snapshot: Snapshot) -> Floats:
        output, version = self._call(rows, snapshot.signature)
        if version != snapshot.version:
            raise self._changed(f"Its version was {snapshot.version!r}, and is now {version!r}.")
        predictions = as_predictions(self.model, snapshot.format, output)
        if predictions.shape[1] != len(snapshot.predictions[0]):
            raise self._changed("It gives another number of values for each row.")
        return bounded(predictions)

    def _require_unchanged(self, found: Floats, snapshot: Snapshot) -> None:
        """`found` holds new predictions for the first of the reference rows."""
        expected = np.array(snapshot.predictions)[: len(found)]
        difference = Difference.between(found, expected, self.classes and [str(label) for label in self.classes])
        if difference:
            raise self._changed(f"It gave a row {difference.expected}, and now gives it {difference.found}.")

    def _changed(self, evidence: str) -> ModelChanged:
        return ModelChanged(
            f"The model at {self.url} has changed since the work began. {evidence} Start a new job, or make a new "
            "Explainer, once the URL serves one version. A model that draws at random, or lets one row affect "
            "another, fails in this way every time, and cannot be explained."
        )

    def _call(self, rows: Sequence[Row], signature: Signature) -> tuple[Output, str | None]:
        """One request. Returns the output to explain, and the model's version."""
        model = self.model
        if model.protocol == "mlflow":
            request = invocations.request(model, rows)
            read = invocations.answer
        else:
            request = open_inference.request(model, rows, signature.inputs, signature.dates)
            read = open_inference.answer
        document = post_json(model.url, request, model.timeout)
        try:
            answer = read(document)
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
            message = f"The answer of {model.url} does not follow the protocol {model.protocol!r}. Check `protocol`."
            raise ModelUnavailable(message) from None
        for output in answer.outputs.values():
            if len(output) != len(rows):
                raise PredictionFailed(f"{model.url} answered {len(rows):,} rows with {len(output):,} predictions.")
        return chosen_output(model, answer.outputs), answer.version

    native_format = NativeFormat(
        description="JSON that describes a model behind a URL",
        how_to_save="For a model behind a URL, give `url`, `protocol` and `features` as JSON.",
        matches_file=is_description,
        matches_model=lambda model: isinstance(model, RemoteModel),
        read=lambda content, hints: RemoteAdapter(_hinted(parse_description(content), hints)),
        write=lambda model: model.model_dump_json(exclude_defaults=True).encode(),
    )


def _batches(rows: Sequence[Row], size: int) -> list[Sequence[Row]]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def _hinted(model: RemoteModel, hints: ModelHints) -> RemoteModel:
    """The description with the hints that it could have held itself."""
    if hints.levels:
        raise UnusableModel("A model behind a URL is sent the levels themselves. Leave out `levels`.", "levels")
    for name, hint in {"classes": hints.classes, "link": hints.link}.items():
        if hint is None:
            continue
        if getattr(model, name) not in (None, hint):
            raise UnusableModel(f"The model's description has another `{name}`. Give it once.", name)
        model = model.model_copy(update={name: hint})
    if model.classes and model.link == "log":
        raise UnusableModel("The model is a classifier, so `link` is `logit` or `identity`.", "link")
    unknown = [name for name in model.text_features or () if name not in model.features]
    if unknown:
        raise UnusableModel(f"`text_features` names {listed(unknown)}, which `features` lacks.", "text_features")
    if model.input and model.protocol != "open_inference":
        raise UnusableModel("`input` is for the protocol `open_inference`. Leave it out.", "input")
    return model
