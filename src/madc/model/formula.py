"""Formulas: which variables they use, and their design matrices."""

import ast
import math
import re
import warnings
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

import numpy as np

from madc import limits
from madc.arrays import Array
from madc.data.column import Column
from madc.data.trial_types import LOCATION
from madc.errors import ModelError, listing

# The two defaults are coded here, so that a plain fit does not wait for formulaic to load.
_BUILT_IN = {"~1": (), "~location": (LOCATION,)}
_MATHS = {"abs": np.abs, "exp": np.exp, "log": np.log, "log2": np.log2, "log10": np.log10, "sqrt": np.sqrt}
_FUNCTIONS = {"C", "I", "bs", "cc", "cr", "center", "poly", "scale", "contr.sum", "contr.treatment", *_MATHS}
_FUNCTIONS |= {f"np.{name}" for name in _MATHS}
_FIRST_ARGUMENT = re.compile(
    r"(?P<function>C|bs|cc|cr|poly)\((?P<name>`[^`]*`|[^,)]*)(?:(?:, |.*?(?:df|degree)=)(?P<size>\d{1,18})\b)?"
)
MOST_TERMS = ContextVar("most terms", default=100_000)
_MOST_DIGITS = 10_000
_PLAIN = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Constant, ast.List, ast.keyword)
_PLAIN_PARTS = (ast.operator, ast.unaryop, ast.cmpop, ast.Load)


@lru_cache(maxsize=256)
def variables(formula: str) -> tuple[str, ...]:
    """The variables of a formula, in order. Nothing is evaluated, and arbitrary Python is refused."""
    if (known := _BUILT_IN.get(formula.replace(" ", ""))) is not None:
        return known
    if not formula.lstrip().startswith("~"):
        raise ModelError(f"A formula starts with ~, as in '~ location * laser'. Got {formula!r}.")

    names: list[str] = []
    for term in _parse(formula):
        for factor in term.factors:
            if factor.eval_method.value == "lookup":
                names.append(factor.expr)
            elif factor.eval_method.value == "python":
                names += _names_in(factor.expr, formula)
    return tuple(dict.fromkeys(names))


@lru_cache(maxsize=256)
def _parse(formula: str) -> Any:
    import formulaic

    try:
        if _expansion(_syntax_tree(formula)) <= (most := MOST_TERMS.get()):
            return [term for term in formulaic.Formula(formula) if term.factors]
        reason = f"it multiplies out to more than {most:,} terms. Use a lower power, or fewer interactions."
    except Exception as error:  # formulaic raises many kinds
        reason = re.sub(r"\x1b\[[0-9;]*m", "", str(error)).partition("\n")[0]
    raise ModelError(f"The formula {formula!r} cannot be read: {reason}")


@lru_cache(maxsize=256)
def _syntax_tree(formula: str) -> Any:
    import formulaic

    return formulaic.parser.DefaultFormulaParser().get_ast(formula)


def _expansion(node: Any) -> int:
    """About how many terms formulaic would write out, before it drops the repeats."""
    if not hasattr(node, "args"):
        return 1
    sizes, symbol = [_expansion(part) for part in node.args], node.operator.symbol
    if symbol in ("**", "^"):
        return int(max(sizes[0], 2) ** min(int(str(node.args[1])), 64)) if str(node.args[1]).isdigit() else sizes[0]
    return sum(sizes) * (symbol != ":") + math.prod(sizes) * (symbol in (":", "*"))


def refuse_lost_powers(formula: str) -> None:
    """Outside I(), formulaic takes x**2 for x crossed with itself, which is just x."""
    if "**" not in formula and "^" not in formula:
        return
    pending = [_syntax_tree(formula)]
    while pending:
        node: Any = pending.pop()
        pending += getattr(node, "args", [])
        if hasattr(node, "args"):
            lost = node.operator.symbol in ("**", "^") and not hasattr(node.args[0], "args")
        else:
            lost = re.search(r"\^ *\d", re.sub(r"`[^`]*`|'[^']*'", "", str(node))) is not None
        if lost:
            raise ModelError(f"In {formula!r}, write the power of a column inside I() and with **, as in I(trial**2).")


def _digits(node: ast.AST) -> float:
    """About how long a whole number could get. Python would work out 9**9**9 to its last digit."""
    if isinstance(node, ast.Constant) and isinstance(node.value, int):
        return math.log10(max(node.value, 2))
    sizes = [_digits(part) for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow | ast.LShift):
        return float(sizes[0] * 10 ** min(sizes[1], 99))
    return sum(sizes)


def _names_in(code: str, formula: str) -> list[str]:
    quoted = re.findall(r"`([^`]*)`", code)
    refusal = ModelError(
        f"{code!r} is not allowed in the formula {formula!r}. A formula may use columns, arithmetic, "
        f"comparisons and the functions {listing(sorted(n for n in _FUNCTIONS if '.' not in n), most=20)}."
    )
    try:
        pending: list[ast.AST] = [ast.parse(re.sub(r"`[^`]*`", "(0)", code), mode="eval").body]
    except (SyntaxError, ValueError):
        raise refusal from None
    # Blanking a quoted name must not hide code, as it would if the backticks stood inside strings.
    if quoted and re.search("['\"#]", code[: code.rindex("`")]):
        raise refusal
    names = []
    while pending:
        node = pending.pop(0)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in _FUNCTIONS:
            pending += [*node.args, *node.keywords]
        elif isinstance(node, ast.Name):
            names.append(node.id)
        elif isinstance(node, _PLAIN + _PLAIN_PARTS) and _digits(node) <= _MOST_DIGITS:
            pending += ast.iter_child_nodes(node)
        elif ast.unparse(node) not in _FUNCTIONS:
            raise refusal
    return quoted + names


def _require_room(formula: str, conditions: dict[str, Column], n_rows: int) -> None:
    """Refuse a design matrix that is too large, before it is built."""

    def width(factor: Any) -> int:
        code, looked_up = factor.expr, factor.eval_method.value == "lookup"
        name, called = (code, None) if looked_up else (None, _FIRST_ARGUMENT.match(code))
        if called and called["function"] != "C":
            return int(called["size"] or 1)
        name = called["name"].strip("`") if called else name
        if name not in conditions or (looked_up and conditions[name].numeric):
            return 1
        if len(levels := conditions[name].levels) > limits.LEVELS:
            raise ModelError(
                f"{name} has {len(levels):,} different values, and {formula!r} would give each its own parameter; "
                f"the limit is {limits.LEVELS}. For a slow change, use a column of numbers, as it is or as a spline "
                f"such as bs({name}, df=4)."
            )
        return max(len(levels) - 1, 1)

    n_columns = sum(math.prod(map(width, term.factors)) for term in _parse(formula))
    # Some columns may turn out to be empty, and need no parameter.
    if n_columns > 5 * limits.PARAMETERS or n_columns * n_rows > limits.DESIGN_CELLS:
        raise too_large(repr(formula), n_columns, n_rows)


def too_large(what: str, n_parameters: int, n_conditions: int) -> ModelError:
    return ModelError(
        f"{what} would need {n_parameters:,} parameters over {n_conditions:,} conditions; the limits are "
        f"{limits.PARAMETERS:,} parameters and {limits.DESIGN_CELLS:,} of their product. Use a simpler "
        "formula, or a curve such as naka-rushton in place of a d at each strength."
    )


class Coding:
    """A formula as it was fitted to some conditions. It remembers levels and knots for new ones."""

    def __init__(self, formula: str) -> None:
        self.formula = formula
        self.terms: list[str] = []
        self._specification: Any = None

    def matrix(self, conditions: dict[str, Column], n_rows: int) -> Array:
        known = _BUILT_IN.get(self.formula.replace(" ", ""))
        if known is None:
            return self._through_formulaic(conditions, n_rows)
        others = conditions[LOCATION].labels[1:] if known else []
        self.terms = ["Intercept", *(f"location[T.{name}]" for name in others)]
        matrix = np.eye(len(self.terms))[conditions[LOCATION].codes if known else np.zeros(n_rows, int)]
        matrix[:, 0] = 1
        return matrix

    def _through_formulaic(self, conditions: dict[str, Column], n_rows: int) -> Array:
        import formulaic
        import pandas as pd

        _require_room(self.formula, conditions, n_rows)
        frame = pd.DataFrame(
            {
                name: column.values if column.numeric else pd.Categorical.from_codes(column.codes, column.labels)
                for name, column in conditions.items()
            },
            index=range(n_rows),
            copy=False,
        )
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                # By default formulaic would code an unseen level as the reference, and drop missing values.
                warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)
                if self._specification is None:
                    built = formulaic.model_matrix(
                        self.formula, frame, context=_MATHS, na_action="raise", output="numpy"
                    )
                else:
                    built = self._specification.get_model_matrix(frame, context=_MATHS)
            self._specification, self.terms = built.model_spec, list(built.model_spec.column_names)
            matrix = np.asarray(built, float)
        except Exception as error:
            raise ModelError(f"The formula {self.formula!r} cannot be applied to these data: {error}") from None
        if not np.isfinite(matrix).all():
            raise ModelError(f"The formula {self.formula!r} is infinite on some trials, as log(0) is. Change it.")
        return matrix
