"""A cohort in which the ill get the drug: how confounding looks, and how a trial's figure corrects it.

The people are simulated, so the truth is known: the drug lowers pressure by 9. It is no medical advice.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import wayforward as wf

rng, n = np.random.default_rng(0), 3000
age = rng.integers(30, 75, n)
cigarettes = np.where(rng.random(n) < 0.6, rng.integers(5, 41, n), 0)
weight = (82 - 0.1 * cigarettes + rng.normal(0, 12, n)).round(1)
# The table never sees this, but the doctor does.
untreated = 75 + 0.5 * age + 0.4 * weight + 0.1 * cigarettes + rng.normal(0, 15, n)
drug = (untreated + rng.normal(0, 8, n) > 148).astype(int)
pressure = (untreated - 9 * drug).round().astype(int)
X = pd.DataFrame({"age": age, "cigarettes": cigarettes, "weight": weight, "drug": drug, "pressure": pressure})
odds = np.exp(0.05 * (age - 50) + 0.04 * (pressure - 130) + 0.03 * cigarettes - 2.5)
model = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, rng.random(n) < odds / (1 + odds))

rules = wf.Rules(
    immutable=["age"],
    indirect=["pressure", "weight"],
    decrease_only=["cigarettes"],
    units={"pressure": "mmHg", "weight": "kg"},
)
causes = ["age", "cigarettes", "weight", "drug"]
graph = wf.CausalModel([("cigarettes", "weight"), *((cause, "pressure") for cause in causes)])


def advise() -> tuple[wf.Explainer, wf.Result]:
    explainer = wf.Explainer(model, target=wf.AtMost(0.2, of=True), rules=rules, graph=graph, method="search")
    result = explainer.fit(X).explain(X)
    stops = result.steps.query("feature == 'drug' and after == 0")
    print(explainer.causal_model_.effects.round(2).to_string(), result, sep="\n")
    print(f"{len(stops)} plans stop the drug.\n")
    return explainer, result


_, confounded = advise()
graph.add_edge("drug", "pressure", coefficient=-9, se=1.5)
explainer, result = advise()
print(result[result.found.argmax()])

untreated_high = X.query("drug == 0 and pressure >= 140")
print(explainer.simulate(untreated_high, {"drug": 1}).totals.round(1))
