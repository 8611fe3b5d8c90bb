"""Card holders in Taiwan: what to pay, and for how long, to bring the risk of default down to 15%."""

from pathlib import Path

from lightgbm import LGBMClassifier
from sklearn.model_selection import train_test_split

import wayforward as wf

data = wf.datasets.load_taiwan()
X = data.X.astype({"sex": "category", "education": "category", "marital_status": "category"})
X["utilisation"] = X["bill_sep"] / X["credit_limit"]
defaulted = (data.y != data.target).astype(int)
train, test, labels, _ = train_test_split(X, defaulted, test_size=0.2, random_state=0)
model = LGBMClassifier(random_state=0, verbose=-1).fit(train, labels)

rules = wf.Rules.from_toml(Path(__file__).with_suffix(".toml"))
explainer = wf.Explainer(model, target=wf.AtMost(0.15, of=1), rules=rules).fit(train)
rows = test.head(1000)
result = explainer.explain(rows)

print(result)
print(result[result.found.argmax()])
print(next(advice.closest for advice in result if advice.closest))
