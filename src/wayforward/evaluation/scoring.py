"""`evaluate`: every metric, for counterfactuals from any source."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from wayforward.arrays import Bools, Floats, Ints
from wayforward.causal.mechanisms import Mechanism
from wayforward.causal.model import CausalModel
from wayforward.causal.structure import equations_by_child, fit_graph
from wayforward.errors import DataError, GraphError, quoted, warn
from wayforward.evaluation.actions import Changes, inferred_actions, read_steps, stated_actions
from wayforward.evaluation.densities import conditional_density, edge_scores, given_densities
from wayforward.evaluation.distances import average, euclidean_and_mahalanobis, proximity_and_sparsity
from wayforward.evaluation.pairs import Pairs, match, pair_up, read_table
from wayforward.evaluation.relations import feasibility, read_relations
from wayforward.models.adapters.choice import adapt
from wayforward.models.calibration import calibrate
from wayforward.models.target_model import TargetModel
from wayforward.rules.defaults import read_columns
from wayforward.rules.kinds import bind
from wayforward.rules.limits import Limits
from wayforward.rules.spec import Rules, checked_rules
from wayforward.tables.frames import as_pandas, container_of
from wayforward.tables.table import Table
from wayforward.world.questions import under_policy
from wayforward.world.world import World

_MOST_CALIBRATION_ROWS = 10_000

LogDensity = Callable[[pd.DataFrame], pd.DataFrame]


def evaluate(
    rows: Any,
    counterfactuals: Any,
    *,
    model: Any,
    target: Any,
    train: Any,
    rules: Rules | None = None,
    graph: Any = None,
    steps: Any = None,
    relations: Iterable[Sequence[Any]] | None = None,
    log_density: LogDensity | None = None,
) -> pd.Series:
    """Score counterfactuals from any source, by the two papers' metrics. One that does not apply is NaN.

    - `validity`: the share of the rows that the model and any policy then accept (CIAR's eq. 20).

    Over the valid counterfactuals:

    - `causal_edge_score` and `causal_edge_score_median`: log p(child′ given parents′) − log p(child given
        parents), averaged over the children (eq. 21). Higher is better.
    - `constraint`: the share that keep every rule, the training range, `actionable` and `max_actions`.
        Increments, bands, and named actions' formulas and budgets are not checked.
    - `proximity`: the L1 distance over the numbers, in standard deviations (eq. 22).
    - `sparsity_numeric` and `sparsity_categorical`: the share of such features that are unchanged (eq. 23).
        Ordinals are categorical.
    - `action_proximity`, `action_sparsity_numeric` and `action_sparsity_categorical`: the same, for actions
        alone.

    Over all of them:

    - `euclidean`: the L2 distance over the standardised numbers, divided by the largest between two complete
        training rows.
    - `mahalanobis`: the distance under the numbers' training covariance, which is pseudo-inverted.
    - `relation:a~b`: for each relation, the share in which both features moved in the stated directions.
        `relations` is their harmonic mean, and `relations_unmoved` the share in which either stayed put.

    Eqs. 21 to 23 are read with two corrections: their indicator tests the counterfactual, and eq. 23 divides
    by the number of features of its type. A number has changed if it moved by more than a millionth of its
    standard deviation plus float32 rounding. An unknown cell adds no distance.

    A child's density is its column of `log_density`, or else its known equation, or else the mechanism that
    an explainer would fit, with a mixture of up to three normals where the paper has a kernel estimate.
    Probabilities are floored at 1e-6. Derived columns, and children with an unknown cell or parent, are left
    out.

    Args:
        rows: The original rows. Those that the model already accepts are left out, and some must remain.
        counterfactuals: At most one a row: under that row's index; or one for each row, in order; or with no
            index, for the rows in `steps`. An index that could hold either labels or positions is an error:
            use `.set_axis(rows.index)` or `.reindex(rows.index)`. A row counts as not valid if it has none,
            or one that is all missing, has two dummies of a group on, or cannot be scored.
        model: As for `Explainer`.
        target: As for `Explainer`.
        train: The training table, which sets the scales, the levels and whatever is estimated.
        rules: What the constraint score checks. They also say which columns are ordinals or categories.
        graph: As for `Explainer`. It gives the causal edge score, and tells actions from effects.
        steps: The actions that were taken, shaped like `Result.steps`; only plan 0 is read. Without them, or
            with named actions, an action is any change that the graph's effects leave unexplained, so a
            method with its own estimate of the effects is charged a little on each child. Give them for all
            methods or for none.
        relations: Pairs of numbers or ordinals that should move the same way, or with a third item -1,
            opposite ways.
        log_density: A function from a DataFrame of rows to one of log p(child given parents), with a column
            for each child whose true density is known.

    Examples:
        >>> import wayforward as wf
        >>> explainer, X = wf.example()
        >>> ends = explainer.explain(X).counterfactuals
        >>> scores = wf.evaluate(X, ends, model=explainer.model, target=explainer.target, train=X)
        >>> scores["validity"].item()
        0.5
    """
    declared = checked_rules(rules) or Rules()
    if log_density is not None and not callable(log_density):
        raise GraphError(f"`log_density` must be a function of a DataFrame, not {quoted(log_density)}.")
    frame = as_pandas(train)
    schema, _ = read_columns(frame, declared, container_of(train))
    limits, training = bind(declared, schema), Table(schema, frame)
    related = read_relations(relations, schema)
    starts = read_table(schema, as_pandas(rows, schema.column_names), "rows")
    if not len(starts):
        raise DataError("`rows` is empty, so there is nothing to score.")
    stated = None if steps is None else read_steps(steps, schema, len(starts))
    planned = None if stated is None else np.unique(stated.rows)
    positions, ends = match(starts, counterfactuals, planned, indexed=isinstance(rows, pd.DataFrame))
    causal = graph if isinstance(graph, CausalModel) else CausalModel([] if graph is None else graph)
    mechanisms = fit_graph(causal, schema, training.values, seed=0, derived=limits.inputs).mechanisms

    target_model = TargetModel(adapt(model, schema), target)
    target_model.check_cutoffs(schema)
    in_need = _in_need(target_model, training, starts, limits)
    given = np.flatnonzero(in_need[positions])
    pairs = pair_up(starts, positions, ends).take(in_need[positions])
    accepted = _validity(target_model, ends, given) & (limits.short_of_policy(pairs.before, pairs.after) == 0)
    valid = pairs.take(accepted)
    actions = (
        _worked_out(valid, limits, mechanisms)
        if stated is None or stated.has_named
        else stated_actions(valid, stated)
    )
    sides = (starts, valid.rows), (ends, given[accepted])
    scores = _edge_scores(sides, causal, mechanisms, training, log_density)
    metrics = {
        "validity": len(valid) / in_need.sum(),
        "causal_edge_score": average(scores),
        "causal_edge_score_median": float(np.median(scores)) if len(scores) else np.nan,
        "constraint": np.nan if rules is None else average(_keeps_rules(valid, actions, limits)),
        **proximity_and_sparsity(Changes(valid.changed, np.abs(valid.shifts)), schema),
        **{f"action_{name}": value for name, value in proximity_and_sparsity(actions, schema).items()},
        **euclidean_and_mahalanobis(pairs, training.values),
        **feasibility(pairs, related),
    }
    return pd.Series(metrics, dtype=np.float64)


def _in_need(target_model: TargetModel, train: Table, starts: Table, limits: Limits) -> Bools:
    """The rows that are no yes already."""
    sample = np.random.default_rng(0).permutation(len(train))[:_MOST_CALIBRATION_ROWS]
    calibrate(target_model, lambda at: train.unchanged(sample[at]), len(sample))
    before, _ = target_model.score(starts.unchanged, len(starts), ask=True)
    before = under_policy(limits, before, starts.values, starts.values)
    if before.accepted.all():
        raise DataError("Every row already meets the target, so there is nothing to score. Check the target.")
    return ~before.accepted


def _validity(target_model: TargetModel, ends: Table, given: Ints) -> Bools:
    """CIAR eq. 20 for each of these counterfactuals, by the model's own decision."""
    after, failures = target_model.score(lambda at: ends.unchanged(given[at]), len(given), ask=True)
    if unanswered := int(np.isnan(after.score).sum()):
        cause = after.cause(after.first_silent(failures), failures)
        warn(f"The model {cause} on {unanswered:,} of {len(given):,} counterfactuals. They are not valid.")
    return after.accepted


def _worked_out(pairs: Pairs, limits: Limits, mechanisms: dict[int, Mechanism]) -> Changes:
    """An immutable child has a density, but takes no effects."""
    moving = {child: mechanism for child, mechanism in mechanisms.items() if limits.mutable[child]}
    return inferred_actions(pairs, World(limits, moving))


def _edge_scores(
    sides: Sequence[tuple[Table, Ints]],
    graph: CausalModel,
    mechanisms: dict[int, Mechanism],
    train: Table,
    log_density: LogDensity | None,
) -> Floats:
    """`sides` is the valid rows of the table before, then of the table after."""
    if not len(sides[0][1]):
        return np.empty(0)
    schema, equations = train.schema, equations_by_child(graph, train.schema)
    normal = {child for child, known in equations.items() if not callable(known) and known.sd is not None}
    before, after = (
        {} if log_density is None else given_densities(log_density, table.unchanged(at), schema)
        for table, at in sides
    )
    for child in sorted(mechanisms.keys() - before.keys()):
        density = conditional_density(mechanisms[child], train, normal=child in normal)
        before[child], after[child] = (density(table.values[at]) for table, at in sides)
    return edge_scores(before, after)


def _keeps_rules(pairs: Pairs, actions: Changes, limits: Limits) -> Bools:
    """CIAR's constraint score (appendix B.1) for each row: a legal end state, reached by legal actions."""
    # Missing, special and unseen cells are frozen, and no plan ends on one.
    unreadable = pairs.changed & np.isnan(pairs.before + pairs.after)
    forbidden = (unreadable | (actions.made & ~limits.actionable & ~limits.written)).any(axis=1)
    counts = (actions.made & ~limits.written).sum(axis=1)  # An end state cannot say which actions wrote it.
    return np.asarray(limits.kept(pairs.before, pairs.after, n_actions=counts) & ~forbidden)
