import json
import pickle
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import wayforward as wf

pytestmark = pytest.mark.usefixtures("folder")

FIT = "fit train.csv --rules rules.toml --label outcome --out new.wf"
SCORED = f"{FIT} --model scoring:score --at-least 6"


@pytest.mark.parametrize(
    ("goal", "understood", "highest"),
    [
        ("--target 0", "make the model answer 0", 0.5),
        ("--at-most 0.2 --of 1", "lower P(1) to at most 0.2", 0.2),
    ],
)
def test_a_pickled_model_with_labels_given_as_text(run, goal, understood, highest):
    table = pd.DataFrame({"debt": range(100), "outcome": [0] * 50 + [1] * 50})
    model = LogisticRegression(C=0.001).fit(table[["debt"]], table["outcome"])
    table.to_csv("train.csv", index=False)
    Path("model.pkl").write_bytes(pickle.dumps(model))
    Path("rules.toml").write_text("")
    ran = run(f"{FIT} --model model.pkl --allow-pickle {goal} --seed 7")
    assert (ran.status, ran.out) == (0, "Saved the explainer to new.wf.\n")
    assert f"rejected; plans {understood}." in ran.err
    assert wf.load("new.wf", model).random_state == 7
    run("explain new.wf train.csv --model model.pkl --allow-pickle --out plans.jsonl")
    (step,) = json.loads(Path("plans.jsonl").read_text().splitlines()[-1])["steps"]
    risk = model.predict_proba(pd.DataFrame({"debt": [step["after"], step["after"] + 1]}))[:, 1]
    assert risk[0] <= highest < risk[1]


def test_a_pickle_is_not_opened_without_leave(run):
    class MakesAFile:
        def __reduce__(self):
            return Path.touch, (Path("opened"),)

    Path("model.pkl").write_bytes(pickle.dumps(MakesAFile()))
    ran = run(f"{FIT} --model model.pkl --target 1")
    assert ran.status == 2
    assert "can run any code" in ran.err and "--allow-pickle" in ran.err
    assert not Path("opened").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{FIT} --model scoring:score", "either --target, or --at-least"),
        (f"{SCORED} --target 1", "either --target, or"),
        (f"{FIT} --model scoring:score --target 1 --of 1", "--of goes with --at-least"),
        (f"{FIT} --model scoring:score --at-most nan", "A cutoff is a finite number"),
        (f"{SCORED} --label outcomes", "Did you mean 'outcome'?"),
        (f"{SCORED} --method cair", "Did you mean 'ciar'?"),
        (SCORED.replace("new.wf", "scoring.py"), "would overwrite the input scoring.py"),
        (SCORED.replace("new.wf", "rules.toml"), "would overwrite the input rules.toml"),
        (f"{SCORED} --graph rows.csv", "must start with the line cause,effect"),
        (f"{FIT} --at-least 6 --model scoring:scor", "Did you mean 'score'?"),
        (f"{FIT} --at-least 6 --model absent:score", "No module named 'absent'"),
        (f"{FIT} --at-least 6 --model scoring.py:score", "as in scoring:score"),
        (f"{FIT} --at-least 6 --model scoring.py", "as scoring:attribute"),
        (f"{FIT} --at-least 6 --model quits:score", "SystemExit: 3"),
        (f"{FIT} --at-least 6 --model absent.pkl", "There is no model file absent.pkl"),
        (f"{FIT} --at-least 6 --model rows.csv --allow-pickle", "Cannot open rows.csv as a pickle"),
    ],
)
def test_bad_input_gets_one_message(run, command, message):
    Path("quits.py").write_text("raise SystemExit(3)")
    ran = run(command)
    (error,) = [line for line in ran.err.splitlines() if not line.startswith("Warning: ")]
    assert (ran.status, ran.out) == (2, "")
    assert error.startswith("Error: ") and message in error
    assert not Path("new.wf").exists()
