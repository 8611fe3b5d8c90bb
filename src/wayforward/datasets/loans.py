"""Loan applicants drawn from a known causal model, and a lender's rules for them."""

from importlib.resources import files

import numpy as np
import pandas as pd

from wayforward.arrays import Floats, Ints
from wayforward.datasets.dataset import Dataset, checked_generator

_SEX = np.array(["female", "male"])
_EDUCATION = ["secondary", "vocational", "bachelor", "postgraduate"]
_EMPLOYMENT = np.array(["part-time", "temporary", "self-employed", "permanent"])
_HOUSING = np.array(["with family", "renting", "owner"])

# The amount and the term have no causes: the applicant chooses them, so no other action may move them.
_PARENTS = {
    "education": ["age"],
    "employment": ["sex", "education"],
    "income": ["age", "education", "employment"],
    "housing": ["age"],
    "savings": ["age", "income"],
    "debt": ["housing"],
    "credit_score": ["age", "savings", "debt"],
}


def make_loans(n_samples: int = 5000, *, random_state: int | None = 0) -> Dataset:
    """Simulated loan applicants, labelled "approve" or "deny". About 45% are denied. They describe no real
    lender.

    `edges` is the true graph. The odds of approval rise with the credit score, savings, a permanent job and
    owning a home. They fall with debt and repayments as shares of income. `education` is an ordered
    categorical, `savings` and `debt` have two decimals, and the other numbers are whole.

    Args:
        n_samples: How many rows.
        random_state: The seed. With None, the rows differ each time.

    Examples:
        >>> import wayforward as wf
        >>> wf.datasets.make_loans(100).X.columns.tolist()[-5:]
        ['savings', 'debt', 'credit_score', 'loan_amount', 'months']
    """
    rng = checked_generator(n_samples, random_state)
    applicants = _applicants(rng, n_samples)
    approved = _creditworthiness(applicants) + rng.logistic(size=n_samples) > 0
    decision = pd.Series(np.where(approved, "approve", "deny"), name="decision")
    edges = [(parent, child) for child, parents in _PARENTS.items() for parent in parents]
    return Dataset(applicants, decision, target="approve", edges=edges)


def loans_rules_text() -> str:
    """A commented rules file, in TOML, for the table that `make_loans` draws."""
    return files("wayforward.datasets").joinpath("loans.toml").read_text(encoding="utf-8")


def _applicants(rng: np.random.Generator, n: int) -> pd.DataFrame:
    age = _whole(21 + 49 * rng.beta(2, 3, n))
    sex = rng.integers(len(_SEX), size=n)
    education = _education(rng, age)
    employment = _employment(rng, sex, education)
    income = _income(rng, age, education, employment)
    housing = _housing(rng, age)
    savings = _savings(rng, age, income)
    debt = _debt(rng, housing)
    return pd.DataFrame(
        {
            "age": age,
            "sex": _SEX[sex],
            "education": pd.Categorical.from_codes(education, _EDUCATION, ordered=True),
            "employment": _EMPLOYMENT[employment],
            "income": income,
            "housing": _HOUSING[housing],
            "savings": savings,
            "debt": debt,
            "credit_score": _credit_score(rng, age, savings, debt),
            "loan_amount": _whole(5000 + 30_000 * rng.beta(2, 4, n), step=500),
            "months": rng.choice([24, 36, 48, 60, 72], size=n, p=[0.15, 0.3, 0.25, 0.2, 0.1]),
        }
    )


def _education(rng: np.random.Generator, age: Ints) -> Ints:
    """An ordered logit. The youngest applicants have had less time to finish a degree."""
    schooling = 0.15 * np.minimum(age - 30, 0) + rng.logistic(size=len(age))
    return np.digitize(schooling, [-1.0, 0.1, 1.7])


def _employment(rng: np.random.Generator, sex: Ints, education: Ints) -> Ints:
    female = _SEX[sex] == "female"
    return _draw_level(rng, [-1.3 + 0.5 * female, -0.8 - 0.1 * education, -1.0, 0.3 + 0.25 * education])


def _income(rng: np.random.Generator, age: Ints, education: Ints, employment: Ints) -> Ints:
    """Yearly. The spread grows with the mean."""
    full_pay = 36_000 + 6000 * education + 500 * (np.minimum(age, 50) - 21)
    mean = full_pay * np.array([0.72, 0.88, 0.95, 1.0])[employment]
    return _whole(mean * rng.gamma(36, 1 / 36, len(age)), step=100)


def _housing(rng: np.random.Generator, age: Ints) -> Ints:
    return _draw_level(rng, [-1.6 - 0.1 * (age - 40), 0.0, -0.3 + 0.07 * (age - 40)])


def _savings(rng: np.random.Generator, age: Ints, income: Ints) -> Floats:
    mean = 0.08 * income + 80 * (age - 21)
    return np.round(mean * rng.gamma(2.5, 1 / 2.5, len(age)), 2)


def _debt(rng: np.random.Generator, housing: Ints) -> Floats:
    """Cards and other loans, without any mortgage."""
    ceiling: Floats = np.array([18_000.0, 28_500.0, 24_000.0])[housing]
    return np.round(ceiling * rng.beta(2, 4, len(housing)), 2)


def _credit_score(rng: np.random.Generator, age: Ints, savings: Floats, debt: Floats) -> Ints:
    mean = 725 + 0.8 * (age - 40) + 0.0015 * savings - 0.007 * debt
    return _whole(np.clip(mean + rng.normal(0, 25, len(age)), 300, 850))


def _creditworthiness(applicants: pd.DataFrame) -> Floats:
    """The log odds of approval. Age, sex and education count only through what they cause."""
    monthly_rate = 0.08 / 12
    payment = applicants["loan_amount"] * monthly_rate / (1 - (1 + monthly_rate) ** -applicants["months"])
    log_odds = (
        2.7
        + (applicants["credit_score"] - 675) / 20
        - 28 * (12 * payment / applicants["income"])
        - 6 * applicants["debt"] / applicants["income"]
        + 3 * np.minimum(applicants["savings"] / applicants["loan_amount"], 1)
        + 0.8 * (applicants["employment"] == "permanent")
        + 0.4 * (applicants["housing"] == "owner")
    )
    return np.asarray(log_odds, dtype=np.float64)


def _draw_level(rng: np.random.Generator, log_odds: list[Floats | float]) -> Ints:
    """One level a row, by the Gumbel-max trick."""
    table = np.column_stack(np.broadcast_arrays(*log_odds))
    return np.asarray(np.argmax(table + rng.gumbel(size=table.shape), axis=1), dtype=np.int64)


def _whole(values: Floats, *, step: int = 1) -> Ints:
    return np.rint(values / step).astype(np.int64) * step
