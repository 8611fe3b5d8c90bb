"""The way in from Python: fit once, then explain any rows."""

import copy
import os
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from inspect import signature
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from wayforward import portfolio, storage
from wayforward.causal.model import CausalModel
from wayforward.errors import WayforwardError, quoted, seed_from, suggestion, warn
from wayforward.methods.custom import as_given
from wayforward.methods.registry import AUTO, fresh_method, settings_of
from wayforward.pipeline.alternatives import with_alternatives
from wayforward.pipeline.blockers import Lifter
from wayforward.pipeline.explain import solve
from wayforward.pipeline.fit import Fitted, fit
from wayforward.pipeline.recheck import recheck
from wayforward.pipeline.recording import join, record_chunk, wording_for
from wayforward.pipeline.request import PROOF_LIMIT, Request
from wayforward.render.provenance import describe
from wayforward.result import Result, record_of
from wayforward.rules.spec import Rules, checked_rules
from wayforward.simulation import Simulation, simulate
from wayforward.tables.frames import as_pandas, collected, like
from wayforward.tables.table import Table


class NotFittedError(WayforwardError, AttributeError):
    """Also an AttributeError, so that `hasattr(explainer, "method_")` is simply false before fitting."""


class Explainer:
    """Finds the cheapest realistic way from a model's no to its yes.

    Args:
        model: A fitted model, or a function from a table, of the kind given to `fit`, to one score a row.
        target: What counts as a yes: a class label that the model's own `predict` gives, a list of them, or
            `AtLeast`, `AtMost` or `Between`.
        rules: What may change, how far, and at what cost. What they leave open is guessed from the table.
        graph: (cause, effect) pairs, a `networkx.DiGraph`, a `CausalModel`, or None for no effects.
        method: "auto", "exact", "ciar", "search", "relations" or a baseline's name; or a `CIAR`, a
            `LearnedRelations` or your own `Method`, which fitting copies. "auto" takes "exact" where its
            engine can answer, and otherwise "ciar".
        random_state: The seed. With None, one is drawn at each fit.
        verbose: Whether fitting says what it understood and guessed, and shows a progress bar.

    Examples:
        >>> import wayforward as wf
        >>> from sklearn.linear_model import LogisticRegression
        >>> loans = wf.datasets.make_loans(1000)
        >>> X = loans.X[["credit_score", "months"]]
        >>> model = LogisticRegression().fit(X, loans.y)
        >>> explainer = wf.Explainer(model, target="approve", method="search", verbose=False).fit(X)
        >>> set(model.predict(explainer.explain(X.head(20)).counterfactuals))
        {'approve'}
    """

    def __init__(
        self,
        model: Any,
        *,
        target: Any,
        rules: Rules | None = None,
        graph: Any = None,
        method: Any = "auto",
        random_state: int | None = 0,
        verbose: bool = True,
    ) -> None:
        self.model = model
        self.target = target
        self.rules = rules
        self.graph = graph
        self.method = method
        self.random_state = random_state
        self.verbose = verbose
        self._fit: Fitted | None = None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, as in scikit-learn.

        Args:
            deep: Whether to add a configured method's settings, as `method__hidden`.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.get_params()["method"]
            'search'
        """
        params = {name: getattr(self, name) for name in signature(Explainer).parameters}
        if deep and not isinstance(self.method, type):
            params |= {f"method__{name}": value for name, value in settings_of(self.method).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change arguments. Setting any but `verbose` discards the fit.

        `sklearn.base.clone` works too, and gives an unfitted explainer around the same fitted model.

        Args:
            **params: The constructor's arguments, or the method's settings, as `method__hidden`.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.set_params(target=wf.AtLeast(650)).fit(X)
            <Explainer for a function, fitted; plans raise the score to at least 650>
        """
        own = {name: value for name, value in params.items() if not name.startswith("method__")}
        known = list(self.get_params(deep=False))
        if len(own) < len(params):
            method = fresh_method(own.get("method", self.method))
            known += [f"method__{name}" for name in settings_of(method)]
        if unknown := [name for name in params if name not in known]:
            raise WayforwardError(
                f"There is no parameter {quoted(unknown[0])}. {suggestion(unknown[0], known)}"
            )
        if settings := {name.removeprefix("method__"): params[name] for name in params.keys() - own.keys()}:
            own["method"] = type(as_given(method))(**settings_of(method) | settings)
        vars(self).update(own)
        if own.keys() - {"verbose"}:
            self._fit = None  # Its plans would be those of the old model or the old rules.
        return self

    def __sklearn_clone__(self) -> Self:
        """Unfitted, around the same model. Left to itself, `clone` would unfit the model too."""
        return type(self)(**self.get_params(deep=False))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the columns, the graph's effects and the method. Mistakes in set-up raise before any
        training.

        Read the first line that it prints: a reversed target gives advice that is valid and harmful.

        Args:
            X: Rows like those that the model was trained on, in the same kind of table. Ranges, scales and
                levels come from all of them, and the rest from a sample of 40,000.
            y: Ignored: no labels are needed.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.fit(X).feature_names_in_.tolist()
            ['age', 'income', 'debt', 'credit_score']
        """
        rules, method = checked_rules(self.rules) or Rules(), fresh_method(self.method)
        seed, graph = seed_from(self.random_state), _causal_model(self.graph)
        self._fit = fit(
            self.model,
            X,
            method,
            target=self.target,
            rules=rules,
            graph=graph,
            seed=seed,
            verbose=self.verbose,
            tries_exact=isinstance(self.method, str) and self.method == AUTO,
        )
        return self

    @property
    def _fitted(self) -> Fitted:
        if self._fit is None:
            raise NotFittedError("This explainer is not fitted. Call fit first.")
        return self._fit

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The training table's columns."""
        return np.array(self._fitted.world.schema.column_names, dtype=object)

    @property
    def causal_model_(self) -> CausalModel | None:
        """The graph with what was fitted for each child, or None without a graph."""
        return copy.copy(self._fitted.causal_model)  # So that `add_edge` leaves this fit as it is.

    @property
    def method_(self) -> Any:
        """The fitted copy of the method."""
        return as_given(self._fitted.method)

    def explain(
        self,
        X: Any,
        *,
        effort: str = "balanced",
        n_plans: int = 1,
        rules: Rules | None = None,
        margin: float = 0.0,
        proof_limit: int = PROOF_LIMIT,
        rivals: Any = None,
        reasons: int = 0,
        reference: Any = None,
    ) -> Result:
        """A verified plan, or the reason why there is none, for each row.

        Args:
            X: Rows with the training table's columns, in any order. Other columns come back untouched. A
                pandas, Polars or Arrow table, a NumPy array, a list of dicts or of lists, or one dict or
                Series.
            effort: "fast" for one greedy pass, "balanced" to search on for cheaper plans, or "thorough" for
                nearly the cheapest that there are.
            n_plans: The most plans to give each row, up to 10, cheapest first. Any two differ in their
                features or in a category, and none is another plus a needless action.
            rules: Limits for these rows alone. They can tighten the fitted rules and change costs.
            margin: How far past the target's cutoff a plan must take the score, in the score's units. A row
                that meets the cutoff is still `accepted`. It narrows `Between` at both ends.
            proof_limit: With "thorough", a row that is left without a plan has all of its plans tried, if it
                has no more than this many. With named actions, so does a row with so few cheaper ones.
            rivals: A list of up to 200 other models that take the same columns and give the same kind of
                answer, such as past versions or those from `retrained`. The first, third and so on choose
                plans at the rules' `confidence`, and the others state the chance. With `confidence=0`, all
                state it.
            reasons: The most reasons to give for each refusal: failed policies, and then the factors on which
                the row falls furthest short.
            reference: Up to 100,000 rows that it falls short of. By default, they stand for the accepted
                training rows nearest the cutoff. An explainer of format 1 needs them given.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.explain(X).summary["status"].tolist()
            ['accepted', 'found', 'impossible']
            >>> explainer.explain(X, rules=wf.Rules(immutable=["debt"])).summary["status"].tolist()
            ['accepted', 'impossible', 'impossible']
        """
        fitted, given = self._fitted, collected(X)
        frame = as_pandas(given, fitted.world.schema.column_names)
        request = Request(
            effort=effort, n_plans=n_plans, margin=margin, proof_limit=proof_limit, reasons=reasons
        )
        if n_plans > 1 and fitted.method.is_baseline:
            raise WayforwardError(f"The method {quoted(fitted.method.name)} makes one plan a row.")
        world = fitted.world_under(checked_rules(rules))
        request = replace(
            request,
            rivals=fitted.rivals(rivals),
            reference=fitted.reference(reference, is_needed=reasons > 0),
        )
        lifter = None if effort == "fast" or fitted.method.is_baseline else Lifter(fitted, rules, request)
        wording, origin = (
            wording_for(fitted, world, request),
            partial(describe, fitted, world.limits, request),
        )
        size = request.rows_a_chunk(world.n_features)
        chunks = []
        for start in range(0, max(len(frame), 1), size):
            table = Table(world.schema, frame.iloc[start : start + size] if len(frame) > size else frame)
            outcome = solve(fitted.method, world, fitted.target_model, table, request, fitted.seed)
            if n_plans > 1:
                outcome = with_alternatives(fitted.method, outcome, request, fitted.seed)
            blocked = {} if lifter is None else lifter.notes(outcome)
            chunks.append(record_chunk(outcome, request, start, wording, origin, blocked))
        return Result(join(chunks, given, world.schema))

    def blockers(self, X: Any, *, rules: Rules | None = None, margin: float = 0.0, rivals: Any = None) -> Any:
        """For each limit but `immutable`: how many of the rows with no plan would get one if it were lifted.

        A row may count under several. Nothing is fitted again, but each limit takes a search of those rows,
        so with a graph or named actions, expect seconds for each. To be lifted is:

        - For `actionable` and `indirect`, that plans may use the column or the action. With named actions, no
            further column is opened.
        - For an action's `amount`, that its greatest is ten times as high. A column that is never negative
            stays so.
        - For an action's `when`, a `policy`, `confidence` and any other rule, that it goes. The training
            range still holds.

        Args:
            X: Rows, as for `explain`.
            rules: As for `explain`.
            margin: As for `explain`.
            rivals: As for `explain`.

        Returns:
            A table, with the most first: `rule` is the key, `feature` its column, action, expression or
                policy, and `freed` the count.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.blockers(X).iloc[0].tolist()[:2]
            ['indirect', 'credit_score']
        """
        given = collected(X)
        return like(given, portfolio.blockers(self._fitted, given, checked_rules(rules), margin, rivals))

    def levers(
        self,
        X: Any,
        k: int = 3,
        *,
        max_cost: float | None = None,
        rules: Rules | None = None,
        margin: float = 0.0,
        rivals: Any = None,
    ) -> Any:
        """The `k` shared changes that between them free the most refused rows, at the least cost.

        Each sets one column to a value, moves it by an amount or a share, or takes one action. Effects
        follow, and so does what `implies` asks for. A row counts once, under the cheapest change that is
        verified for it, at the rules' `confidence` and with no `overshoot`. A number with over 100 values is
        tried at a spread, and then near the best of those. Past 20,000 refused rows, changes are chosen on a
        sample and counted on all.

        Args:
            X: Rows, as for `explain`.
            k: The most changes.
            max_cost: The most that a change may cost a row. The most people come first, so without this,
                changes are often as large as the rules allow.
            rules: As for `explain`.
            margin: As for `explain`.
            rivals: As for `explain`.

        Returns:
            A table, with the most first: `lever` and `change` as `simulate` takes them, the rows `covered`,
                their mean `cost`, and `text`, which adds what `implies` asks for.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.levers(X)["text"].tolist()
            ['Set debt to $5,000']
        """
        given = collected(X)
        table = portfolio.levers(self._fitted, given, k, max_cost, checked_rules(rules), margin, rivals)
        return like(given, table)

    def recheck(self, result: Result, new_model: Any) -> Any:
        """Which plans another model accepts, under this explainer's target and policy, with no margin.

        Effects stay as the plan stated them, and one that was stopped is tried without the stop too. A plan
        that the model cannot score does not hold, and gives a warning.

        Args:
            result: What `explain` gave, or `Result.from_json`.
            new_model: A model of any kind that takes the same columns.

        Returns:
            A table with one row for each plan, alternatives included: `row`, `plan`, `holds` and `score`.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.recheck(explainer.explain(X), lambda rows: rows["credit_score"])["holds"].tolist()
            [False]
        """
        fitted = self._fitted
        if not isinstance(result, Result):
            raise WayforwardError(f"recheck takes a result of explain, not a {type(result).__name__}.")
        record = record_of(result)
        if (made_to := record.provenance.goal) != (goal := fitted.target_model.decoder.goal):
            warn(f"These plans were made to {made_to}, but hold here only if they {goal}.")
        table = Table(fitted.world.schema, as_pandas(record.found.ends, fitted.world.schema.column_names))
        return result._in_kind(recheck(record.found.steps, table, fitted.world, new_model, fitted.target))

    def simulate(
        self, X: Any, changes: Mapping[Any, Any] | str, *, by: Any = None, rules: Rules | None = None
    ) -> Simulation:
        """What would happen if these changes were made, in the order given, with the same effects as a
        plan's.

        A change that breaks a rule or a budget is made all the same, and named. Nothing is added to meet
        `implies`. A missing, special or unseen cell stays as it is.

        Args:
            X: Rows, as for `explain`.
            changes: By column: a value; one for each row, in a Series by label or a list by position, where a
                blank leaves its row alone; a share such as "-20%", or "+1 level"; or an expression such as
                "debt - 0.1 * income". The last two are rounded for integers. By named action: its amount, or
                True. For a one-hot group, set one dummy to 1, or all to 0 for a dropped level.
            by: Splits `totals` into at most 1,000 groups: a column's name, a list of names, or one label for
                each row.
            rules: As for `explain`.

        Raises:
            DataError: A change has an unknown column or level, a special code, or a fraction for integers.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.simulate(X, {"debt": "-50%"}).summary["accepted"].tolist()
            [True, True, False]
        """
        fitted = self._fitted
        world = fitted.world_under(checked_rules(rules))
        return simulate(world, fitted.target_model, wording_for(fitted, world), collected(X), changes, by)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything but the model to one file, which `load` opens. A failed save keeps the old file.

        Args:
            path: Where. The file holds no pickle and no training rows.

        Examples:
            >>> import wayforward as wf
            >>> explainer, X = wf.example()
            >>> explainer.save("example.wf")
        """
        storage.write(self._fitted, path)

    def __repr__(self) -> str:
        state = "not fitted" if self._fit is None else f"fitted; plans {self._fit.target_model.decoder.goal}"
        return f"<Explainer for a {type(self.model).__name__}, {state}>"


def load(path: str | os.PathLike[str], model: Any, *, graph: Any = None) -> Explainer:
    """Open a saved explainer, which gives the same plans as the one that was saved. It runs no code from the
    file.

    Args:
        path: A file that `Explainer.save` wrote, in this release or an earlier one.
        model: The model. If it scores 16 made-up rows otherwise than the fitted one did, that is a warning:
            plans are still verified against it, but may be fewer or dearer. It is checked as at fitting, on
            512 more such rows, and up to 16,000 others show where its `predict` draws the line.
        graph: The same graph again, only if it has equations that are Python functions.

    Raises:
        SavedFileError: The file is foreign, too large, cut short, damaged, or from a later release.
        GraphError: A function is missing, or the graph differs from the saved one.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> explainer.save("example.wf")
        >>> wf.load("example.wf", explainer.model).explain(X).found.tolist()
        [False, True, False]
    """
    fitted = storage.read(path, model, _causal_model(graph))
    explainer = Explainer(
        model,
        target=fitted.target,
        rules=fitted.rules,
        graph=copy.copy(fitted.causal_model),
        method=fresh_method(fitted.method),
        random_state=fitted.seed,
    )
    explainer._fit = fitted
    return explainer


def fitted_of(explainer: Explainer) -> Fitted:
    """How the command line, the service and Spark read what was fitted. It is not public."""
    return explainer._fitted


def _causal_model(graph: Any) -> CausalModel | None:
    return graph if graph is None or isinstance(graph, CausalModel) else CausalModel(graph)
