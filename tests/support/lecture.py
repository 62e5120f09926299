"""The student-debt study: the College Scorecard table, and a forest, an elastic net and nearest neighbours on it."""

from dataclasses import dataclass
from functools import cache

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import ElasticNet
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

TARGET = "debt"
TEXT = ["state", "type", "locale"]
NUMBERS = ["admrate", "satavg", "cost", "netcost", "avgfacsal", "pctpell", "comprate", "firstgen"]


@dataclass(frozen=True)
class Lecture:
    train: pd.DataFrame
    test: pd.DataFrame
    models: dict

    @property
    def features(self):
        return [name for name in self.train.columns if name in TEXT + NUMBERS]

    @property
    def labelled(self):
        return self.train.dropna(subset=TARGET).reset_index(drop=True)


def _columns(**encoding):
    text = make_pipeline(
        SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore", sparse_output=False, **encoding)
    )
    return ColumnTransformer([("numbers", SimpleImputer(strategy="median"), NUMBERS), ("text", text, TEXT)])


@cache
def lecture(data_dir):
    table = pd.read_csv(data_dir / "scorecard.csv")
    split = pd.read_csv(data_dir / "scorecard_lecture_split.csv").set_index("unitid")["split"]
    train, test = (table[table["unitid"].map(split) == side].reset_index(drop=True) for side in ("train", "test"))
    forest = RandomForestRegressor(500, max_features=1 / 3, min_samples_split=6, random_state=0)
    net = ElasticNet(alpha=1e-3, l1_ratio=0.4, max_iter=20_000)
    study = Lecture(
        train,
        test,
        {
            "forest": make_pipeline(_columns(), forest),
            "elastic net": make_pipeline(_columns(drop="first"), StandardScaler(), net),
            "neighbours": make_pipeline(_columns(drop="first"), StandardScaler(), KNeighborsRegressor(10)),
        },
    )
    for model in study.models.values():
        model.fit(study.labelled[study.features], study.labelled[TARGET])
    return study
