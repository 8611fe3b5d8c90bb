"""Loan applicants in Germany: a smaller loan, another term or more savings, with affordable repayments."""

from pathlib import Path

from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import wayforward as wf

data = wf.datasets.load_german()
train, rows, labels, _ = train_test_split(data.X, data.y, test_size=0.4, random_state=0)
levels = (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number"))
# A bad loan costs the lender more than a good one earns, so the classes are weighted.
forest = RandomForestClassifier(min_samples_leaf=5, class_weight="balanced", random_state=0)
model = make_pipeline(make_column_transformer(levels, remainder="passthrough"), forest).fit(train, labels)

rules = wf.Rules.from_toml(Path(__file__).with_suffix(".toml"))
explainer = wf.Explainer(model, target="good", rules=rules).fit(train)
result = explainer.explain(rows)

print(result)
print(result[result.found.argmax()])
print(next(advice.closest for advice in result if advice.closest))
