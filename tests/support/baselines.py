"""The baselines under contract, and the set-up that two of them need."""

from dataclasses import replace

import numpy as np
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import wayforward as wf
from wayforward.methods.baselines.dg_scm import DGSCM
from wayforward.methods.baselines.fastar import FastAR
from wayforward.methods.baselines.ordce.method import OrdCE
from wayforward.methods.baselines.plain_cf import PlainCF, PlainCFK
from wayforward.methods.baselines.vae import CFVAE, EBVAE

BASELINES = [
    FastAR(training_steps=1024, environments=32, width=16, step_size=0.4, max_moves=12),
    OrdCE(n_values=11, max_changes=2),
    DGSCM(population=12, generations=4),
    PlainCF(steps=8, learning_rate=0.5, attempts=2),
    PlainCFK(steps=8, learning_rate=0.5, attempts=2),
    CFVAE(updates=12, batch_size=16, samples=1, learning_rate=0.05),
    EBVAE(updates=8, tuning_updates=4, batch_size=16, samples=1, examples=2, learning_rate=0.05),
]
"""Every baseline, as small as it can be. Each must pass tests/methods/test_contract.py."""


def relating(method, *pair):
    """EB-VAE needs a pair of ordered features by which to label its examples."""
    return replace(method, same_way=[pair]) if isinstance(method, EBVAE) else method


class Sum(RidgeClassifier):
    """Adds up its inputs, and counts the rows that it is asked about."""

    asked = 0

    def decision_function(self, X):
        self.asked += len(X)
        return super().decision_function(X)


def fit_on_sum(method, terms, cutoff, table, *, graph=None, **rules):
    """An explainer for the sum of the columns `terms(frame)`, in a form that OrdCE can read too."""
    model = make_pipeline(FunctionTransformer(terms), Sum()).fit(table, np.arange(len(table)) % 2)
    model[-1].coef_[:], model[-1].intercept_[:] = 1, 0
    set_up = {"target": wf.AtLeast(cutoff, of=1), "rules": wf.Rules(**rules), "graph": graph}
    return wf.Explainer(model, method=method, verbose=False, **set_up).fit(table)
