import pandas as pd

import wayforward as wf
from tests.support.building import fit, row, uniform_table
from tests.support.lending import PEOPLE, lender
from tests.support.methods import Untrained


def test_an_index_and_a_grouping_of_several_columns_read_as_words():
    rows = PEOPLE.assign(day=pd.Timestamp("2024-03-01")).set_index("day", append=True)
    explainer = lender()
    result = explainer.explain(rows)
    html = result.to_html(by=rows[["sex", "pay"]])
    assert "<h3>who, day Bob, 2024-03-01</h3>" in html and "Audit by sex and monthly pay" in html
    assert "Bob, 2024-03-01: " in result._repr_html_()
    assert "Row Bob, 2024-03-01: " in repr(explainer.simulate(rows, {}))
    assert wf.audit(result, by=rows.index).groups.index[0].startswith("Ann, 2024-03-01")


def test_a_whole_id_has_no_decimals():
    assert "<h3>row 7</h3>" in lender().explain(PEOPLE.set_axis([None, 7, 8, 9, 10])).to_html()


def test_the_rules_name_every_column():
    table = uniform_table([f"x{at}" for at in range(30)])
    explainer = fit(lambda frame: frame["x0"], 5, table, method=Untrained(), immutable=list(table)[1:])
    rules = explainer.explain(table.head(1)).to_html().split('id="rules"')[1].split("</section>")[0]
    assert all(name in rules for name in table)


def test_an_attempt_does_not_seem_to_reach_the_margin_that_it_misses():
    explainer = fit(lambda frame: frame["a"] * 69.98, 650, uniform_table("a"))
    assert "to 699.8, short of the 700" in str(explainer.explain(row(a=1), margin=50)[0].closest)
