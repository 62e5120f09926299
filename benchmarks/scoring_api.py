"""The FastAPI routes that a team would write by hand for one record's reasons. `live` serves them as a peer."""

import os

import joblib
import numpy as np
import pandas as pd
import shap
import xgboost
from fastapi import FastAPI

pipeline, background = joblib.load(os.environ["SCORING_MODEL"])
encoder = pipeline[0]
booster = pipeline[-1].get_booster()
booster.set_param("nthread", 1)  # For one row, more threads only cost time.
tree_explainer = shap.TreeExplainer(booster, encoder.transform(background), feature_perturbation="interventional")
features = list(background.columns)
sources = [features.index(name.split("__")[1].split("_")[0]) for name in encoder.get_feature_names_out()]
app = FastAPI()


def _answer(record, margin, by_column):
    values = np.bincount(sources, by_column, len(features))
    reasons = [
        {"feature": features[j], "value": record[features[j]], "contribution": values[j]}
        for j in np.argsort(-np.abs(values))[:4]
    ]
    return {"prediction": float(1 / (1 + np.exp(-margin))), "reasons": reasons}


@app.post("/pred_contribs")
def with_pred_contribs(record: dict):
    [values] = booster.predict(
        xgboost.DMatrix(encoder.transform(pd.DataFrame([record])), nthread=1), pred_contribs=True
    )
    return _answer(record, values.sum(), values[:-1])


@app.post("/shap")
def with_shap(record: dict):
    [values] = tree_explainer.shap_values(encoder.transform(pd.DataFrame([record])), check_additivity=False)
    return _answer(record, tree_explainer.expected_value + values.sum(), values)
