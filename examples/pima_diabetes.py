"""Risk of diabetes: what weight and blood pressure can change, through a small assumed graph.

This shows the library at work. It is no medical advice.
"""

from pathlib import Path

from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import wayforward as wf

data = wf.datasets.load_pima()
X = data.X.fillna(0)  # As the file has it, and as the model expects it.
train, _, labels, _ = train_test_split(X, data.y, test_size=0.4, random_state=0)
measured = ["glucose", "blood_pressure", "skin_thickness", "insulin", "bmi"]
fill = make_column_transformer((SimpleImputer(missing_values=0), measured), remainder="passthrough")
model = make_pipeline(fill, StandardScaler(), LogisticRegression()).fit(train, labels)

graph = [
    ("age", "blood_pressure"),
    ("age", "glucose"),
    ("bmi", "blood_pressure"),
    ("bmi", "glucose"),
    ("bmi", "skin_thickness"),
    ("glucose", "insulin"),
]
rules = wf.Rules.from_toml(Path(__file__).with_suffix(".toml"))
explainer = wf.Explainer(model, target="no diabetes", rules=rules, graph=graph).fit(train)
rows = X  # The table is small, so everyone in it is explained.
result = explainer.explain(rows)

print(result, "This is no medical advice.", sep="\n")
print(result[result.found.argmax()])
print(next(advice.closest for advice in result if advice.closest))
