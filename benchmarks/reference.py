"""The reference task: Adult, two models, loose rules and an assumed graph.

It is a yardstick, not an example to copy: its rules allow advice such as "be 20 years older".
"""

import warnings
from dataclasses import dataclass

import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import wayforward as wf  # Its names load on first use.

TARGET = ">50K"
MODELS = ("mlp", "trees")
NUMERIC = ["age", "education_num", "hours_per_week"]
# In the order of the file. The MLP's initial weights, and so every figure, depend on it.
CATEGORICAL = ["workclass", "marital_status", "occupation", "relationship", "race", "sex", "native_country"]
IMMUTABLE = ["race", "sex", "native_country", "marital_status", "relationship"]

# An assumption, not a finding.
GRAPH = [
    ("age", "education_num"),
    ("education_num", "occupation"),
    ("occupation", "workclass"),
    ("age", "hours_per_week"),
    ("sex", "hours_per_week"),
    ("occupation", "hours_per_week"),
]


@dataclass(frozen=True, eq=False)
class Task:
    """The split. Each row keeps its index in the whole table."""

    X_train: pd.DataFrame
    X_test: pd.DataFrame
    y_train: pd.Series
    y_test: pd.Series


def load_task() -> Task:
    """Adult's 45,222 complete rows, split 80 to 20."""
    adult = wf.datasets.load_adult()
    return Task(*train_test_split(adult.X[NUMERIC + CATEGORICAL], adult.y, test_size=0.2, random_state=0))


def train_model(name: str, task: Task) -> Pipeline:
    """The fitted pipeline, "mlp" or "trees"."""
    classifiers = {
        "mlp": MLPClassifier((32,), max_iter=30, random_state=0),
        "trees": HistGradientBoostingClassifier(random_state=0),
    }
    if name not in classifiers:
        raise ValueError(f"There is no reference model {name!r}. Choose from {MODELS}.")
    encoder = ColumnTransformer(
        [
            ("numbers", StandardScaler(), NUMERIC),
            ("levels", OneHotEncoder(handle_unknown="ignore", sparse_output=False), CATEGORICAL),
        ]
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # The task fixes the MLP at 30 epochs.
        return make_pipeline(encoder, classifiers[name]).fit(task.X_train, task.y_train)


def rejected_rows(model: Pipeline, task: Task) -> pd.DataFrame:
    """The queries: the test rows that the model rejects, in order."""
    return task.X_test[model.predict(task.X_test) != TARGET]


def rules() -> "wf.Rules":
    """The task's rules. Whole numbers and the training range are the defaults."""
    return wf.Rules(
        immutable=IMMUTABLE,
        increase_only=["age", "education_num"],
        implies=[wf.Implies(when=("education_num", "up"), then=("age", "up"))],
    )


def bare(rules: "wf.Rules") -> "wf.Rules":
    """For plans that only just work, as those of other tools, of the papers and of an optimum do."""
    return rules.model_copy(update={"overshoot": 0.0, "confidence": 0.0})


def holding() -> "wf.Rules":
    """For one request, to get the default plans from an explainer that was fitted for bare ones."""
    defaults = wf.Rules()
    return wf.Rules(overshoot=defaults.overshoot, confidence=defaults.confidence)
