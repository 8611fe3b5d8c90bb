"""Print pip constraints that hold each requirement of pyproject.toml at its lower bound."""

import re
import tomllib
from itertools import chain
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["project"]
for requirement in chain(project["dependencies"], *project["optional-dependencies"].values()):
    floor = re.match(r"([\w.-]+)[^;]*>=\s*([\w.]+)", requirement)
    if floor and floor[1] != "torch":  # constraints.txt pins it.
        print(f"{floor[1]}=={floor[2]}")
