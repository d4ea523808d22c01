"""Eight floats that compiled code treats as one, so that it works on eight tables or trial types at once.

Arithmetic, `abs`, `min`, `max` and comparisons act on each lane, and a plain number stands for itself in all.
A comparison gives a mask, which `where` takes in place of an `if`. LLVM maps all this to whatever vector
instructions the processor has. No lane's result may depend on the others, or it would depend on the cores.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable

WIDTH = 8
Lanes = Any
Mask = Any

_FLOATS, _BITS, _TRUTHS = (ir.VectorType(kind, WIDTH) for kind in (ir.DoubleType(), ir.IntType(64), ir.IntType(1)))


class _Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lanes({element})")

    def can_convert_from(self, typing: Any, other: Any) -> Any:
        plain = types.Boolean if self.element == types.boolean else (types.Float, types.Integer, types.Boolean)
        return Conversion.safe if isinstance(other, plain) else None

    def unify(self, typing: Any, other: Any) -> Any:
        return self if self.can_convert_from(typing, other) else None


LANES, MASK = _Vector(types.float64), _Vector(types.boolean)


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, _FLOATS if kind == LANES else _TRUTHS)


def _assembled(builder: Any, elements: list[Any]) -> Any:
    vector = ir.VectorType(elements[0].type, WIDTH)(ir.Undefined)
    for i, element in enumerate(elements):
        vector = builder.insert_element(vector, element, cgutils.int32_t(i))
    return vector


@lower_cast(types.Number, _Vector)
@lower_cast(types.Boolean, _Vector)
def _repeat(context: Any, builder: Any, source: Any, kind: _Vector, value: Any) -> Any:
    return _assembled(builder, [context.cast(builder, value, source, kind.element)] * WIDTH)


def _define(function: Any, signature: Any, emit: Callable[..., Any]) -> None:
    """Extend an operator or a built-in function to lanes."""
    kind = signature.args[0]

    def typer(a: Any, b: Any = None) -> Any:
        given = [a] if b is None else [a, b]
        fits = all(own == kind or kind.can_convert_from(None, own) for own in given)
        return signature if fits and kind in given and len(given) == len(signature.args) else None

    type_callable(function)(lambda typing: typer if len(signature.args) == 2 else lambda a: typer(a))
    lower_builtin(function, *signature.args)(lambda context, builder, signature, values: emit(builder, *values))


def _llvm(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _prefix in ("", "i"):
        _define(getattr(operator, _prefix + _name), LANES(LANES, LANES), getattr(ir.IRBuilder, _emit))
for _function in (operator.and_, operator.iand):
    _define(_function, MASK(MASK, MASK), ir.IRBuilder.and_)
for _function in (operator.or_, operator.ior):
    _define(_function, MASK(MASK, MASK), ir.IRBuilder.or_)
for _name, _sign in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=="}.items():
    _define(getattr(operator, _name), MASK(LANES, LANES), lambda to, a, b, sign=_sign: to.fcmp_ordered(sign, a, b))
_define(operator.invert, MASK(MASK), ir.IRBuilder.not_)
_define(operator.neg, LANES(LANES), ir.IRBuilder.fneg)
_define(abs, LANES(LANES), lambda builder, a: _llvm(builder, "fabs.v8f64", a))
# As in Python, the first argument stands if either is NaN.
_define(min, LANES(LANES, LANES), lambda builder, a, b: builder.select(builder.fcmp_ordered("<", b, a), b, a))
_define(max, LANES(LANES, LANES), lambda builder, a, b: builder.select(builder.fcmp_ordered(">", b, a), b, a))


def _emitting(signature: Any, emit: Callable[..., Any]) -> Any:
    return signature, lambda context, builder, signature, values: emit(builder, *values)


@intrinsic
def lanes(typing: Any, value: Any) -> Any:
    """A number in every lane."""
    return _emitting(LANES(LANES), lambda builder, value: value)


@intrinsic
def lane_numbers(typing: Any) -> Any:
    return _emitting(LANES(), lambda builder: _FLOATS([float(i) for i in range(WIDTH)]))


@intrinsic
def where(typing: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    return _emitting(LANES(MASK, LANES, LANES), ir.IRBuilder.select)


@intrinsic
def anywhere(typing: Any, mask: Any) -> Any:
    whole = ir.IntType(WIDTH)
    return _emitting(types.boolean(MASK), lambda to, mask: to.icmp_unsigned("!=", to.bitcast(mask, whole), whole(0)))


@intrinsic
def holds(typing: Any, mask: Any, number: Any) -> Any:
    """Whether a mask is true in one lane."""
    return _emitting(types.boolean(MASK, types.intp), ir.IRBuilder.extract_element)


@intrinsic
def lane(typing: Any, value: Any, number: Any) -> Any:
    """The float in one lane."""
    return _emitting(types.float64(LANES, types.intp), ir.IRBuilder.extract_element)


def _indices(builder: Any, numbers: Any) -> list[Any]:
    whole = builder.fptosi(numbers, _BITS)
    return [builder.extract_element(whole, cgutils.int32_t(i)) for i in range(WIDTH)]


@intrinsic
def permuted(typing: Any, value: Any, sources: Any) -> Any:
    """In each lane, what `value` has in the lane that `sources` names."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, sources = values
        if "+avx512f" in context.codegen().magic_tuple()[2].split(","):  # LLVM does not find this instruction itself
            return _llvm(builder, "x86.avx512.permvar.df.512", value, builder.fptosi(sources, _BITS))
        return _assembled(builder, [builder.extract_element(value, i) for i in _indices(builder, sources)])

    return LANES(LANES, LANES), generate


@intrinsic
def gather(typing: Any, array: Any, starts: Any, offset: Any) -> Any:
    """In each lane, the element at its start plus `offset` of a contiguous float array, counted as if flat."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[2]])
        return _assembled(builder, [builder.load(builder.gep(data, [i])) for i in _indices(builder, values[1])])

    return LANES(array, LANES, types.intp), generate


@intrinsic
def across(typing: Any, value: Any) -> Any:
    """The sum of all lanes."""

    def emit(builder: Any, value: Any) -> Any:
        parts = [builder.extract_element(value, cgutils.int32_t(i)) for i in range(WIDTH)]
        while len(parts) > 1:
            parts = [builder.fadd(a, b) for a, b in zip(parts, parts[len(parts) // 2 :], strict=False)]
        return parts[0]

    return _emitting(types.float64(LANES), emit)


@intrinsic
def sqrt(typing: Any, value: Any) -> Any:
    return _emitting(LANES(LANES), lambda builder, value: _llvm(builder, "sqrt.v8f64", value))


@intrinsic
def floor(typing: Any, value: Any) -> Any:
    return _emitting(LANES(LANES), lambda builder, value: _llvm(builder, "floor.v8f64", value))


@intrinsic
def times_power_of_two(typing: Any, value: Any, power: Any) -> Any:
    """`value` times 2 to the whole number in the lowest bits of `power`, if that stays an ordinary float."""

    def emit(builder: Any, value: Any, power: Any) -> Any:
        shift = builder.shl(builder.bitcast(power, _BITS), _BITS(52))
        return builder.bitcast(builder.add(builder.bitcast(value, _BITS), shift), _FLOATS)

    return _emitting(LANES(LANES, LANES), emit)


@intrinsic
def exponent_bits(typing: Any, value: Any) -> Any:
    """2**52 plus the exponent bits of a positive `value`."""

    def emit(builder: Any, value: Any) -> Any:
        exponent = builder.lshr(builder.bitcast(value, _BITS), _BITS(52))
        return builder.bitcast(builder.or_(exponent, builder.bitcast(_FLOATS(2.0**52), _BITS)), _FLOATS)

    return _emitting(LANES(LANES), emit)
