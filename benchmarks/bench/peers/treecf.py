"""treecf, which takes bare trees, so the rules and the cost are restated for the encoded columns."""

from functools import cache

import numpy as np
import pandas as pd
import treecf

from benchmarks.bench.peers.problem import Problem, Solver

_SECONDS_A_ROW = 5


class _Encoding:
    """The pipeline's first step: numbers, scaled or not, and then one dummy column for each level."""

    def __init__(self, problem: Problem) -> None:
        self.encoder = problem.model[0]
        (_, scaler, self.numbers), (_, dummies, categories) = self.encoder.transformers_[:2]
        self.mean = getattr(scaler, "mean_", np.zeros(len(self.numbers)))
        self.scale = getattr(scaler, "scale_", np.ones(len(self.numbers)))
        self.levels = dict(zip(categories, dummies.categories_, strict=True))
        self.width = len(self.encoder.get_feature_names_out())
        sizes = [1] * len(self.numbers) + [len(levels) for levels in self.levels.values()]
        blocks = np.split(np.arange(self.width), np.cumsum(sizes)[:-1])
        self.columns = dict(zip([*self.numbers, *categories], blocks, strict=True))

    def decode(self, encoded: np.ndarray, rows: pd.DataFrame, frozen: list[str]) -> pd.DataFrame:
        # Rounding removes only the error of scaling: a number that treecf left between two whole ones stays.
        numbers = np.round(encoded[:, : len(self.numbers)] * self.scale + self.mean, 6)
        chosen = {
            name: levels[encoded[:, self.columns[name]].argmax(axis=1)]
            for name, levels in self.levels.items()
            if name not in frozen
        }
        return rows.assign(**dict(zip(self.numbers, numbers.T, strict=True)), **chosen)


def prepare(problem: Problem, seed: int, method: str) -> Solver:
    encoding = _Encoding(problem)
    trees = treecf.Explainer(problem.model[-1], normalizers=np.ones(encoding.width)).ir
    target = treecf.Target.raw(op=">=", value=1e-9) if problem.wanted else treecf.Target.raw(op="<=", value=0)
    options = {"backend": method, "seed": seed, "time_budget_s": _SECONDS_A_ROW}
    if method == "exact":
        options["allow_exact_batch"] = True

    @cache
    def explainer(*frozen: str) -> treecf.Explainer:
        return _explainer(trees, problem, encoding, frozen)

    def solve(rows: pd.DataFrame, frozen: list[str]) -> pd.DataFrame:
        batch = explainer(*frozen).explain_batch(encoding.encoder.transform(rows), target, **options)
        found = [record for record in batch.records if record.feasible]
        ends = np.reshape([record.x_cf for record in found], (len(found), encoding.width))
        return encoding.decode(ends, rows.iloc[[record.id for record in found]], frozen)

    return solve


def _explainer(trees, problem: Problem, encoding: _Encoding, frozen: tuple[str, ...]) -> treecf.Explainer:
    terms, names = problem.terms, np.array(trees.feature_names, dtype=object)
    rules = [treecf.Freeze(column) for name in frozen for column in names[encoding.columns[name]]]
    rules += [
        treecf.OneHot(tuple(names[encoding.columns[name]])) for name in encoding.levels if name not in frozen
    ]
    grids = {}
    for name, column, mean, scale in zip(
        encoding.numbers, names, encoding.mean, encoding.scale, strict=False
    ):
        if name not in frozen:
            rules.append(treecf.Range(column, *((problem.limits.loc[name] - mean) / scale)))
            rules += [treecf.Monotone(column, "increase")] * (name in terms.rising)
            rules += [treecf.Monotone(column, "decrease")] * (name in terms.falling)
            grids[column] = treecf.Grid(1 / scale, -mean / scale)
    units = np.full(encoding.width, 2.0)  # A new level changes two dummy columns, and costs 1.
    units[: len(encoding.numbers)] = problem.train[encoding.numbers].std(ddof=0) / encoding.scale
    return treecf.Explainer(trees, constraints=rules, normalizers=units, value_policy=grids)
