"""One mechanism as JSON values and arrays, and back."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any

from wayforward.causal.curves import Constant, FittedMean, FittedProbabilities, FittedSpread, Predictor
from wayforward.causal.equations import LinearMean
from wayforward.causal.mechanisms import Choice, Curve, LevelMechanism, Mechanism, NumberMechanism

_CURVES: dict[str, Callable[..., Curve]] = {
    "constant": Constant,
    "linear_equation": LinearMean,
    "mean": FittedMean,
    "probabilities": FittedProbabilities,
    "spread": FittedSpread,
}


def mechanism_state(mechanism: Mechanism) -> dict[str, Any]:
    choice = asdict(mechanism.choice)
    # Pairs keep the order in which candidates were tried, even in a file that sorts its keys.
    choice["log_likelihoods"] = [list(pair) for pair in mechanism.choice.log_likelihoods.items()]
    state = {"child": mechanism.child, "parents": list(mechanism.parents), "choice": choice}
    if isinstance(mechanism, NumberMechanism):
        return state | {"mean": mechanism.mean_curve.state(), "sd": mechanism.sd_curve.state()}
    assert isinstance(mechanism, LevelMechanism)
    return state | {"probabilities": mechanism.probability_curve.state(), "ordinal": mechanism.ordinal}


def mechanism_from_state(
    state: Mapping[str, Any], function_curve: Callable[[int, tuple[int, ...]], Curve]
) -> Mechanism:
    """`function_curve` supplies the curve of a child whose equation is a Python function."""
    child, parents = state["child"], tuple(state["parents"])
    choice = Choice(**{**state["choice"], "log_likelihoods": dict(state["choice"]["log_likelihoods"])})

    def curve(key: str) -> Curve:
        return (
            function_curve(child, parents) if state[key]["type"] == "function" else _saved_curve(state[key])
        )

    if "mean" in state:
        return NumberMechanism(child, parents, choice, curve("mean"), curve("sd"))
    return LevelMechanism(child, parents, choice, curve("probabilities"), state["ordinal"])


def _saved_curve(state: Mapping[str, Any]) -> Curve:
    fields = dict(state)
    if "predictor" in fields:
        fields["predictor"] = Predictor.from_state(fields["predictor"])
    return _CURVES[fields.pop("type")](**fields)
