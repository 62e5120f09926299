"""Writes the files in this folder, and their predictions. Run it here, with XGBoost 3.5 and skops installed."""

from zipfile import ZIP_DEFLATED

import numpy as np
import pandas as pd
import skops.io
import xgboost as xgb


def main():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"size": random.normal(size=40).round(2), "town": pd.Categorical(random.choice([*"abcd"], 40))})
    counts = random.poisson(np.exp(rows["size"] / 2 + rows["town"].isin(["b", "d"])))
    settings = {"n_estimators": 3, "max_depth": 2, "enable_categorical": True}

    dart = xgb.XGBRegressor(objective="count:poisson", rate_drop=0.9, **settings).fit(rows, counts)
    dart.save_model("dart.json")
    dart.save_model("dart.ubj")
    skops.io.dump(dart, "dart.skops", compression=ZIP_DEFLATED)
    rows.assign(prediction=dart.predict(rows)).to_csv("dart.csv", index=False)

    raw = xgb.XGBClassifier(objective="binary:logitraw", **settings).fit(rows, counts > 1)
    skops.io.dump(raw, "logitraw.skops", compression=ZIP_DEFLATED)
    vectors = xgb.XGBClassifier(multi_strategy="multi_output_tree", **settings).fit(rows, rows["town"].cat.codes)
    vectors.save_model("vector_leaves.ubj")


if __name__ == "__main__":
    main()
