"""`python -m benchmarks.holding effects|retraining|overshoot|time`: whether plans hold, and at what price."""

import argparse
import time
import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import wayforward as wf
from benchmarks import reference
from benchmarks.reproduce.true_world import play_by
from benchmarks.tables import print_as_they_come
from benchmarks.true_worlds import TRUE_WORLDS, TrueWorld, seen

Record = dict[str, Any]
BARE = {"overshoot": 0, "confidence": 0}
DEFAULTS = reference.holding()
MARGINS = (0, 0.005, 0.01, 0.02, 0.035, 0.06, 0.1, 0.15, 0.22, 0.3, 0.4, 0.47)
PEOPLE = 8


def hindsight(rates: pd.Series, wanted: float) -> pd.Series | None:
    """By margin, the weights of the two that `wanted` lies between. None if no margin gets there."""
    if not (enough := np.flatnonzero(rates >= wanted)).size:
        return None
    high, low = enough[0], max(enough[0] - 1, 0)
    share = (wanted - rates.iloc[low]) / (rates.iloc[high] - rates.iloc[low]) if high else 1.0
    return pd.Series([1 - share, share], index=rates.index[[low, high]])


def against_margin(plans: pd.DataFrame, margins: pd.DataFrame, wanted: float) -> Record:
    """Both have `person`, `cost` and `works` for each plan. Costs are over those who have a plan in both."""
    if (weights := hindsight(margins.groupby("margin")["works"].mean(), wanted)) is None:
        return {"hindsight margin": np.nan, "cost / its cost": np.nan}
    theirs = (
        margins.pivot(index="person", columns="margin", values="cost")[weights.index] @ weights.to_numpy()
    ).dropna()
    own = plans.set_index("person")["cost"].reindex(theirs.index).dropna()
    return {
        "hindsight margin": weights.index @ weights.to_numpy(),
        "cost / its cost": own.sum() / theirs[own.index].sum(),
    }


def followed(world: TrueWorld, people: pd.DataFrame, result: wf.Result, sd: pd.Series) -> pd.DataFrame:
    ends, _ = play_by(world.means, people, result.steps.query("kind == 'action'"), sd)
    return result.summary.assign(works=world.model(ends) >= 0.5, margin=people["margin"])[result.found]


def one_draw(world: TrueWorld, n: int, seed: int, method: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The default plans of some fresh people, and their bare ones at each margin, which rides in a column."""
    X, people = seen(world.draw(n, seed)).assign(margin=0.0), world.draw(200, 10**5 + seed)
    people = people[world.model(people) < 0.5].head(PEOPLE).assign(margin=0.0)
    people.index = pd.Index(seed * PEOPLE + np.arange(len(people)), name="person")
    copies = pd.concat([people.assign(margin=float(margin)) for margin in MARGINS])

    def fitted(method: str, **rules: Any) -> wf.Explainer:
        keys = {
            "target": wf.AtLeast(0.5),
            "rules": wf.Rules(immutable=["margin"], **rules),
            "graph": world.edges,
        }
        with warnings.catch_warnings(action="ignore"):
            return wf.Explainer(
                lambda rows: world.model(rows) - rows["margin"],
                **keys,
                method=method,
                random_state=seed,
                verbose=False,
            ).fit(X)

    bare = fitted("search", **BARE)
    # With nothing to train, raising the rules of one fit gives the same plans as a second fit.
    result = (bare if method == "search" else fitted(method)).explain(seen(people), rules=DEFAULTS)
    return followed(world, people, result, X.std()), followed(
        world, copies, bare.explain(seen(copies)), X.std()
    )


def effects(arguments: argparse.Namespace) -> Iterator[Record]:
    for name in arguments.only or TRUE_WORLDS:
        world = TRUE_WORLDS[name]()
        for n in arguments.sizes:
            seeds = range(arguments.seed, arguments.seed + arguments.draws)
            draws = [one_draw(world, n, seed, arguments.method or "search") for seed in seeds]
            plans, margins = (pd.concat(part).reset_index() for part in zip(*draws, strict=True))
            bare = margins[margins["margin"] == 0]
            yield {
                "world": name,
                "rows": n,
                "bare, yes %": 100 * bare["works"].mean(),
                "keep a plan %": 100 * len(plans) / len(bare),
                "yes %": 100 * plans["works"].mean(),
                "stated %": 100 * plans["chance"].mean(),
                **against_margin(plans, margins, 0.95),
            }


class Case:
    """One model of the reference task, with a cutoff as its target so that margins apply."""

    def __init__(self, name: str, arguments: argparse.Namespace) -> None:
        self.name, self.task, self.arguments = name, reference.load_task(), arguments
        self.model = reference.train_model(name, self.task)
        self.rows = reference.rejected_rows(self.model, self.task).head(arguments.rows).rename_axis("person")

    def fit(self, graph: Any = None, **rules: Any) -> wf.Explainer:
        keys = reference.rules().model_dump(exclude_unset=True) | rules
        return wf.Explainer(
            self.model,
            target=reference.TARGET
            if self.arguments.table != "retraining"
            else wf.AtLeast(0.5, of=reference.TARGET),
            rules=wf.Rules(**keys),
            graph=graph,
            method=self.arguments.method or "ciar",
            random_state=self.arguments.seed,
            verbose=False,
        ).fit(self.task.X_train)

    def retrained(self, n: int, seed: int) -> list[Any]:
        with warnings.catch_warnings(action="ignore"):
            return wf.retrained(self.model, self.task.X_train, self.task.y_train, n=n, random_state=seed)


def cases(arguments: argparse.Namespace) -> Iterator[Case]:
    return (Case(name, arguments) for name in arguments.only or reference.MODELS)


def timed(explainer: wf.Explainer, rows: pd.DataFrame, **options: Any) -> tuple[wf.Result, float]:
    start = time.process_time()
    result = explainer.explain(rows, **options)
    return result, 1000 * (time.process_time() - start) / len(rows)


def retraining(arguments: argparse.Namespace) -> Iterator[Record]:
    for case in cases(arguments):
        rivals, unseen = case.retrained(40, 2 * arguments.seed), case.retrained(30, 2 * arguments.seed + 1)
        explainer = case.fit(**BARE)

        def survivors(result: wf.Result, unseen: list[Any] = unseen) -> pd.DataFrame:
            votes = [model.predict(result.counterfactuals) == reference.TARGET for model in unseen]
            return result.summary[result.found].assign(works=np.mean(votes, axis=0)).reset_index()

        result = explainer.explain(case.rows, rules=DEFAULTS, rivals=rivals)
        plans, ladder = survivors(result), np.arange(0, 0.41, 0.025).round(3)
        margins = pd.concat(
            survivors(explainer.explain(case.rows, margin=one)).assign(margin=one) for one in ladder
        )
        alone = survivors(explainer.explain(case.rows, rules=wf.Rules(confidence=0.95), rivals=rivals))
        for rules, own in (("defaults", plans), ("overshoot=0", alone)):
            yield {
                "model": case.name,
                "rules": rules,
                "bare, survive %": 100 * margins.query("margin == 0")["works"].mean(),
                "keep a plan %": 100 * len(own) / len(case.rows),
                "survive %": 100 * own["works"].mean(),
                "stated %": 100 * own["chance"].mean(),
                **against_margin(own, margins, own["works"].mean()),
            }


def windows(case: Case, result: wf.Result, last: pd.Series) -> pd.Series:
    """For each plan, whether the model accepts every whole number from each action's value to its `last`."""
    ends, holds = result.counterfactuals, []
    actions = result.steps.assign(last=last).dropna(subset="last").groupby("row")
    for position, row in enumerate(np.flatnonzero(result.found)):
        own = actions.get_group(row) if row in actions.groups else pd.DataFrame()
        axes = {
            one.feature: range(int(min(one.after, one.last)), int(max(one.after, one.last)) + 1)
            for one in own.itertuples()
        }
        grid = pd.DataFrame(product(*axes.values()), columns=list(axes))
        holds.append(
            ends.iloc[[position] * len(grid)].assign(**{name: grid[name].to_numpy() for name in axes})
        )
    states = pd.concat(holds)
    return (
        pd.Series(case.model.predict(states) == reference.TARGET, index=states.index).groupby(level=0).all()
    )


def window_ends(case: Case, steps: pd.DataFrame) -> pd.Series:
    """Half a standard deviation further, within the training range."""
    numbers, feature = case.task.X_train[reference.NUMERIC], steps["feature"]
    further = steps["after"] + np.sign(steps["after"] - steps["before"]) * feature.map(
        numbers.std(ddof=0) // 2
    )
    return further.clip(feature.map(numbers.min()), feature.map(numbers.max()))


def overshoot(arguments: argparse.Namespace) -> Iterator[Record]:
    for case in cases(arguments):
        explainer = case.fit(**BARE)
        for effort in ("fast", "balanced", "thorough"):
            bare, result = (
                explainer.explain(case.rows, effort=effort, rules=rules) for rules in (None, DEFAULTS)
            )
            steps, both = result.steps, bare.found & result.found
            is_whole = (steps["safe_until"] == window_ends(case, steps)) | steps["after"].isna()
            yield {
                "model": case.name,
                "effort": effort,
                "bare, fail %": 100 * (1 - windows(case, bare, window_ends(case, bare.steps)).mean()),
                "fail %": 100 * (1 - windows(case, result, steps["safe_until"]).mean()),
                "whole window %": 100 * is_whole.groupby(steps["row"]).all().mean(),
                "plans lost": (bare.found & ~result.found).sum(),
                "cost / bare": result.summary["cost"][both].sum() / bare.summary["cost"][both].sum(),
                "queries": result.summary["queries"].mean(),
            }


def times(arguments: argparse.Namespace) -> Iterator[Record]:
    for case, graph in product(cases(arguments), (None, reference.GRAPH)):
        bare = case.fit(graph, **BARE)
        start = time.process_time()
        default = case.fit(graph)
        seconds = time.process_time() - start
        (plain, before), (result, after) = (
            min((timed(one, case.rows) for _ in range(3)), key=lambda run: run[1]) for one in (bare, default)
        )
        both = plain.found & result.found
        yield {
            "model": case.name,
            "graph": graph is not None,
            "fit s": seconds,
            "bare, ms a row": before,
            "ms a row": after,
            "times": after / before,
            "queries": result.summary["queries"].mean(),
            "keep a plan %": 100 * both.sum() / plain.found.sum(),
            "cost / bare": result.summary["cost"][both].sum() / plain.summary["cost"][both].sum(),
        }


def main() -> None:
    tables = {"effects": effects, "retraining": retraining, "overshoot": overshoot, "time": times}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--only", nargs="+", help="Worlds, or models.")
    parser.add_argument("--method", help="By default search for effects, and ciar otherwise.")
    parser.add_argument("--draws", type=int, default=30)
    parser.add_argument("--sizes", type=int, nargs="+", default=[500, 5000])
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print_as_they_come(tables[arguments.table](arguments))


if __name__ == "__main__":
    main()
