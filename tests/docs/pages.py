"""Running the examples in pages and docstrings."""

import doctest
import inspect
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


def run(page, folder):
    """What a page's Python prints, when it is pasted into one script in this folder."""
    script = folder / "page.py"
    script.write_text("\n".join(blocks(page, "python")), encoding="utf-8")
    done = subprocess.run([sys.executable, script], cwd=folder, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return done.stderr + done.stdout


def failed_examples(owner):
    """The report on those of a docstring's examples that fail. It must have some."""
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(owner), {}, owner.__qualname__, None, None)
    assert examples.examples
    report = []
    doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE).run(
        examples, out=report.append
    )
    return "".join(report)
