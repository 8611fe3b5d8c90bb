import pytest

import wayforward as wf
from tests.support.building import fit, row, statuses
from wayforward.methods.baselines.dg_scm import DGSCM
from wayforward.methods.registry import fresh_method


@pytest.mark.parametrize("name", ["fastar", "ordce", "dg-scm", "plain-cf", "plain-cf-k", "cf-vae", "eb-vae"])
def test_each_baseline_has_its_name(name):
    method = fresh_method(name)
    assert (method.name, method.is_baseline) == (name, True)


def test_effort_makes_no_difference_and_saving_is_refused(tmp_path):
    explainer = fit(lambda frame: frame["a"], 8, method=DGSCM())
    assert statuses(explainer.explain(row(a=0, b=0, c=0), effort="fast")) == ["found"]
    with pytest.raises(wf.WayforwardError, match="cannot be saved"):
        explainer.save(tmp_path / "saved.wf")
    assert list(tmp_path.iterdir()) == []
