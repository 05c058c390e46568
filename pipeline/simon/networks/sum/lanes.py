"""A type for Numba's kernels: 32 float32 values, on which arithmetic acts side by side.

Numba vectorises a plain loop one register at a time, and the processor then waits at each step of a long
chain, such as an exponential's. These values fill several registers, whose chains overlap.

`+`, `-`, `*` and `/` take lanes or floats on either side. LLVM picks the instructions for each processor.
Numba's cache does not notice a change to this file. After one, delete this folder's `__pycache__`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.extending import models, overload, register_model

LANES = 32
# This stands for the type in annotations, since its values exist only in compiled code.
Lanes = Any
# An intrinsic returns its signature and a function that writes its instructions, or None for wrong types.
Definition = tuple[Any, Callable[..., Any]] | None
# Numba's stubs take an intrinsic's first parameter, which its callers do not pass, for an ordinary one.
intrinsic: Callable[[Callable[..., Definition]], Callable[..., Any]] = extending.intrinsic

_CACHE_LINE_BYTES = 64
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)  # type: ignore[no-untyped-call]


def _is_row(array: Any) -> bool:
    if not isinstance(array, types.Array):
        return False
    return array.dtype == types.float32 and array.ndim == 1 and array.layout == "C"


def _address(context: Any, builder: Any, row_type: Any, row: Any, start: Any) -> Any:
    # Lanes that do not fit in the registers wait on the stack. Unless it is aligned, they can straddle
    # two cache lines, and in some processes the scan then takes twice as long.
    builder.function.attributes.alignstack = _CACHE_LINE_BYTES
    # llvmlite omits the alignment of a function with no other attribute. This one is true of all of Numba's.
    builder.function.attributes.add("nounwind")
    first = context.make_array(row_type)(context, builder, row).data
    return builder.bitcast(builder.gep(first, [start]), _FLOATS.as_pointer())


@intrinsic
def load(_: Any, row: Any, start: Any) -> Definition:
    """Return `row[start : start + LANES]` of a contiguous float32 array. The bounds are not checked."""

    def write(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, row, *arguments), align=4)

    return (_lanes(row, types.intp), write) if _is_row(row) else None


@intrinsic
def store(_: Any, row: Any, start: Any, values: Any) -> Definition:
    """Set `row[start : start + LANES]` of a contiguous float32 array. The bounds are not checked."""

    def write(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, row, *arguments[:2]), align=4)

    return (types.void(row, types.intp, _lanes), write) if _is_row(row) else None


@intrinsic
def zeros(_: Any) -> Definition:
    return _lanes(), lambda *_: _FLOATS(None)


def _lane_by_lane(instructions: Callable[..., Any]) -> Any:
    """Return a function of two lanes or numbers, from one that writes the instructions for two vectors."""

    def write(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return instructions(builder, *(_spread(builder, value) for value in arguments))

    @intrinsic
    def function(_: Any, left: Any, right: Any) -> Definition:
        return _lanes(*(kind if kind == _lanes else types.float32 for kind in (left, right))), write

    return function


def _spread(builder: Any, value: Any) -> Any:
    """Return a vector as it is, and a float in every lane."""
    if value.type == _FLOATS:
        return value
    in_first_lane = builder.insert_element(_FLOATS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(in_first_lane, in_first_lane, _INTEGERS(None))


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    # The flag lets a product and a sum become one instruction.
    function = _lane_by_lane(lambda builder, *pair: getattr(builder, instruction)(*pair, flags=["contract"]))

    # Numba wants this signature to equal the lambda's, so it has no annotations.
    @overload(symbol, jit_options={"forceinline": True})
    def choose(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: function(left, right)) if _lanes in (left, right) else None


_define_operator(operator.add, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
_define_operator(operator.truediv, "fdiv")


@_lane_by_lane
def at_least(builder: Any, values: Any, lowest: Any) -> Any:
    """Return the larger of each pair. A NaN among `values` stays."""
    return builder.select(builder.fcmp_ordered("<", values, lowest), lowest, values)


@_lane_by_lane
def times_power_of_two(builder: Any, values: Any, powers: Any) -> Any:
    """Return `values * 2 ** powers`, for whole powers and a result that is a normal float32."""
    # A float's exponent starts at bit 23.
    shifted = builder.shl(builder.fptosi(powers, _INTEGERS), _INTEGERS(23))
    return builder.bitcast(builder.add(builder.bitcast(values, _INTEGERS), shifted), _FLOATS)


def _call_llvm(name: str) -> Callable[..., Any]:
    """Return a function that writes a call to LLVM's function of this name, on vectors."""

    def write(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(arguments))
        function = builder.module.declare_intrinsic(f"llvm.{name}.v{LANES}f32", fnty=kind)
        return builder.call(function, arguments)

    return write


@intrinsic
def nearest_whole(_: Any, values: Any) -> Definition:
    """Return each value rounded to the nearest whole number."""
    return _lanes(_lanes), _call_llvm("rint")


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, term: Any) -> Definition:
    """Return `left * right + term`. If `term` is a product too, this says which of the two to fuse."""
    return _lanes(_lanes, _lanes, _lanes), _call_llvm("fmuladd")
