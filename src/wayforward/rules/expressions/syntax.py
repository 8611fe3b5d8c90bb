"""From text to a tree of the forms that the language allows."""

import ast
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise

from wayforward.errors import RuleError, joined, quoted, suggestion

LONGEST = 2_000
DEEPEST = 60
LARGEST_EXPONENT = 16

_OPERATORS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_COMPARISONS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_FUNCTIONS = dict.fromkeys(("abs", "log", "floor", "ceil"), (1, 1.0)) | {"round": (1, 2.0)}
_FUNCTIONS |= dict.fromkeys(("min", "max"), (2, math.inf))
_TAKES = {1: "one value", 2: "a value, and may take a number of decimals", math.inf: "two values or more"}
_MOST_DECIMALS = 12
_QUOTED = re.compile(r"""`(?:[^`]|``)+`|"(?:[^"]|"")*"|'(?:[^']|'')*'""")
_STRAY = re.compile(r"""[`"'#\\;]|[^\w\s!-~]""")
_CONTEXT = 40


@dataclass(frozen=True)
class Node:
    """An operator, a function or a leaf: "number", "level", "column", "old" or "amount".

    A run of arithmetic is one node, worked from left to right: `a + b - c` has the form "+ -".
    """

    form: str
    place: int
    parts: tuple["Node", ...] = ()
    value: float | str | bool = 0.0

    def leaves(self, *forms: str) -> list[float | str | bool]:
        """The values of those that have one of these forms."""
        return (
            [self.value]
            if self.form in forms
            else [one for part in self.parts for one in part.leaves(*forms)]
        )


class PlacedError(RuleError):
    """A mistake, with a mark under its place in the text."""

    def __init__(self, text: str, place: int, problem: str) -> None:
        start = max(0, place - _CONTEXT)
        shown = "".join(one if one.isprintable() else " " for one in text[start : place + _CONTEXT])
        sentence = problem if problem[-1] in ".?" else f"{problem}."
        super().__init__(f"At character {place + 1}: {sentence}\n  {shown}\n  {' ' * (place - start)}^")


@contextmanager
def explaining(subject: str) -> Iterator[None]:
    """Say which rule a mistake in an expression belongs to."""
    try:
        yield
    except PlacedError as error:
        raise RuleError(f"{subject} has a mistake. {error}") from None


def parse(text: str) -> Node:
    """Python's parser reads the text, with quoted names and levels masked. Its tree is never run."""
    if len(text) > LONGEST:
        raise PlacedError(text, LONGEST, f"It is longer than {LONGEST:,} characters")
    masked = _QUOTED.sub(lambda match: "q" * len(match[0]), text)
    if stray := _STRAY.search(masked):
        problem = (
            "This quote is never closed" if stray[0] in "`\"'" else f"{quoted(stray[0])} has no meaning here"
        )
        raise PlacedError(text, stray.start(), problem)
    # One byte a character keeps every place, and names are read back from the text as they were written.
    masked = re.sub(r"[^ -~]", "q", re.sub(r"\s", " ", masked))
    indent = len(masked) - len(masked.lstrip())
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(masked.strip(), mode="eval")
    except SyntaxError as error:
        place = indent + error.offset - 1 if error.offset else len(text.rstrip())
        hint = " (compare with ==)" if masked[place : place + 1] == "=" else ""
        raise PlacedError(text, min(max(place, 0), len(text)), f"It cannot be read{hint}") from None
    except (RecursionError, MemoryError, ValueError):
        raise PlacedError(text, 0, "It is nested too deeply") from None
    return _Reader(text, indent).read(tree.body, DEEPEST)


class _Reader:
    def __init__(self, text: str, indent: int) -> None:
        self._text, self._indent = text, indent

    def _place(self, node: ast.expr) -> int:
        return node.col_offset + self._indent

    def _mistake(self, node: ast.expr, problem: str) -> PlacedError:
        return PlacedError(self._text, self._place(node), problem)

    def _word(self, node: ast.expr, length: int) -> str:
        end = (node.end_col_offset or 0) + self._indent
        word = self._text[end - length : end]
        if not (_QUOTED.fullmatch(word) or word.isidentifier()):
            raise self._mistake(node, "An operator is missing")
        return word

    def read(self, node: ast.expr, depth: int) -> Node:
        if depth == 0:
            raise self._mistake(node, f"It is nested more than {DEEPEST} deep")

        def built(form: str, *parts: ast.expr) -> Node:
            return Node(form, self._place(node), tuple(self.read(part, depth - 1) for part in parts))

        match node:
            case ast.Constant(value=bool() | int() | float() as value):
                return Node("number", self._place(node), value=self._number(node, value))
            case ast.Name(id=name):
                word = self._word(node, len(name))
                return Node(
                    "level" if word[0] in "\"'" else "column", self._place(node), value=_unquoted(word)
                )
            case ast.Attribute(value=ast.Name(id="old"), attr=name):
                return Node("old", self._place(node), value=_unquoted(self._word(node, len(name))))
            case ast.Attribute(value=ast.Name(id="action"), attr=name):
                if name != "amount":
                    raise self._mistake(node, "Of an action, only action.amount can be read")
                return Node("amount", self._place(node))
            case ast.IfExp(test=test, body=body, orelse=otherwise):
                return built("if", test, body, otherwise)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                signed = built("negative" if isinstance(sign, ast.USub) else "positive", operand)
                return _folded(signed)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return built("not", operand)
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                return self._bounded(built("**", left, right))
            case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
                operators, operands = _run(node)
                return built(" ".join(operators), *operands)
            case ast.BoolOp(op=operator, values=values):
                return built("and" if isinstance(operator, ast.And) else "or", *values)
            case ast.Compare():
                return self._comparison(node, depth)
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._in_decimals(built(self._function(node, name, len(arguments)), *arguments))
        raise self._mistake(
            node, f"Only arithmetic, comparisons, and, or, not, if, {joined(_FUNCTIONS)} are allowed"
        )

    def _in_decimals(self, node: Node) -> Node:
        """`round(a, 2)` is `round(a * 100) / 100`."""
        if node.form != "round" or len(node.parts) == 1:
            return node
        value, decimals = node.parts
        if decimals.form != "number" or decimals.value not in range(-_MOST_DECIMALS, _MOST_DECIMALS + 1):
            problem = f"The decimals are a whole number from -{_MOST_DECIMALS} to {_MOST_DECIMALS}"
            raise PlacedError(self._text, decimals.place, problem)
        scale = Node("number", decimals.place, value=10.0 ** abs(float(decimals.value)))
        there, back = ("*", "/") if float(decimals.value) > 0 else ("/", "*")
        rounded = Node("round", node.place, (Node(there, node.place, (value, scale)),))
        return Node(back, node.place, (rounded, scale))

    def _number(self, node: ast.expr, value: float) -> float | bool:
        if abs(value) > 1e300:
            raise self._mistake(node, "This number is too large")
        return value if isinstance(value, bool) else float(value)

    def _bounded(self, node: Node) -> Node:
        exponent = node.parts[1]
        if exponent.form != "number" or abs(float(exponent.value)) > LARGEST_EXPONENT:
            problem = f"An exponent is a plain number from -{LARGEST_EXPONENT} to {LARGEST_EXPONENT}"
            raise PlacedError(self._text, exponent.place, problem)
        return node

    def _function(self, node: ast.expr, name: str, n_arguments: int) -> str:
        if name not in _FUNCTIONS:
            written = self._text[self._place(node) :][: len(name)]
            raise self._mistake(
                node, f"There is no function {quoted(written)}. {suggestion(name, _FUNCTIONS)}"
            )
        fewest, most = _FUNCTIONS[name]
        if not fewest <= n_arguments <= most:
            raise self._mistake(node, f"{name} takes {_TAKES[most]}")
        return name

    def _comparison(self, node: ast.Compare, depth: int) -> Node:
        """A chain becomes `and`, and `in` becomes `or`. Both repeat a part, so they may not nest."""
        links = []
        repeats = len(node.ops) > 1 or type(node.ops[0]) not in _COMPARISONS
        if repeats and any(isinstance(inner, ast.Compare) for inner in ast.walk(node) if inner is not node):
            raise self._mistake(node, "A comparison cannot stand inside a chain of comparisons or an 'in'")
        for operator, (left, right) in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
            first, place = self.read(left, depth - 1), self._place(left)
            if type(operator) in _COMPARISONS:
                links.append(Node(_COMPARISONS[type(operator)], place, (first, self.read(right, depth - 1))))
            elif (
                isinstance(operator, ast.In | ast.NotIn)
                and isinstance(right, ast.List | ast.Tuple)
                and right.elts
            ):
                choices = tuple(Node("==", place, (first, self.read(one, depth - 1))) for one in right.elts)
                among = Node("or", place, choices)
                links.append(among if isinstance(operator, ast.In) else Node("not", place, (among,)))
            else:
                raise self._mistake(right, "Compare with <, <=, >, >=, == or !=, or use 'in' with a list")
        return links[0] if len(links) == 1 else Node("and", self._place(node), tuple(links))


def _run(node: ast.expr) -> tuple[list[str], list[ast.expr]]:
    """Operators and operands in written order. Python nests `a + b + c` one deeper for each."""
    operators, operands = [], []
    while isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
        operators.append(_OPERATORS[type(node.op)])
        operands.append(node.right)
        node = node.left
    return operators[::-1], [node, *operands[::-1]]


def _folded(signed: Node) -> Node:
    (operand,) = signed.parts
    if operand.form != "number":
        return signed
    return Node("number", signed.place, value=float(operand.value) * (-1 if signed.form == "negative" else 1))


def _unquoted(word: str) -> str:
    return word[1:-1].replace(word[0] * 2, word[0]) if word[0] in "`\"'" else word
