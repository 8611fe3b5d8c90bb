"""Tables whose effects are known, and a quick way to fit one."""

import numpy as np
import pandas as pd

import wayforward as wf


def explainer_of(X, graph, *, model=None, target=None, verbose=False, **rules):
    """By default the model reads the last column of numbers, and accepts the top third."""
    last = X.select_dtypes("number").columns[-1]
    explainer = wf.Explainer(
        model or (lambda rows: rows[last].astype(float).fillna(0)),
        target=target or wf.AtLeast(X[last].quantile(0.67)),
        rules=wf.Rules(**{"immutable": []} | rules),
        graph=graph,
        method="search",
        verbose=verbose,
    )
    return explainer.fit(X)


def effects_of(explainer):
    return explainer.causal_model_.effects.set_index(["cause", "effect"]).sort_index()


def savers(n=1500, seed=0):
    """Savings are twice the income."""
    rng = np.random.default_rng(seed)
    income = rng.normal(50, 10, n)
    return pd.DataFrame({"income": income, "savings": 2 * income + rng.normal(0, 5, n)}).round(1)


def treated(n=1500, seed=0):
    """The ill get the drug, which lowers pressure by 9. A year of age adds 0.5."""
    rng = np.random.default_rng(seed)
    age = rng.normal(55, 10, n).round()
    untreated = 108 + 0.5 * age + rng.normal(0, 18, n)
    drug = (untreated + rng.normal(0, 8, n) > 148).astype(int)
    return pd.DataFrame({"age": age, "drug": drug, "pressure": (untreated - 9 * drug).round()})
