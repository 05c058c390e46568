"""A type for Numba's kernels: a fixed number of float32 values, on which arithmetic acts side by side.

Numba vectorises a plain loop one register at a time, and the processor then waits at each step of a long
chain, such as an exponential's. These values fill several registers, whose chains overlap.

`+`, `-`, `*` and `/` take lanes or floats on either side. LLVM picks the instructions for each processor.
Numba's cache does not notice a change to this file. After one, delete the kernels' `__pycache__` folders.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types
from numba.extending import models, overload, register_model

LANES = 32  # the usual number
# This stands for the type in annotations, since its values exist only in compiled code.
Lanes = Any
# An intrinsic returns its signature and a function that writes its instructions, or None for wrong types.
Definition = tuple[Any, Callable[..., Any]] | None
# Numba's stubs take an intrinsic's first parameter, which its callers do not pass, for an ordinary one.
intrinsic: Callable[[Callable[..., Definition]], Callable[..., Any]] = extending.intrinsic

_CACHE_LINE_BYTES = 64


class _LanesType(types.Type):
    def __init__(self, count: int) -> None:
        super().__init__(f"Lanes{count}")
        self.floats = ir.VectorType(ir.FloatType(), count)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, numba_type.floats)  # type: ignore[no-untyped-call]


def _integers_like(floats: Any) -> Any:
    return ir.VectorType(ir.IntType(32), floats.count)


def _is_contiguous(array: Any) -> bool:
    if not isinstance(array, types.Array):
        return False
    return array.dtype == types.float32 and array.layout == "C"


def _address(context: Any, builder: Any, row_type: Any, row: Any, start: Any, floats: Any) -> Any:
    # Lanes that do not fit in the registers wait on the stack. Unless it is aligned, they can straddle
    # two cache lines, and in some processes the scan then takes twice as long.
    builder.function.attributes.alignstack = _CACHE_LINE_BYTES
    # llvmlite omits the alignment of a function with no other attribute. This one is true of all of Numba's.
    builder.function.attributes.add("nounwind")
    first = context.make_array(row_type)(context, builder, row).data
    return builder.bitcast(builder.gep(first, [start]), floats.as_pointer())


def lanes_of(count: int) -> tuple[Callable[..., Lanes], Callable[[], Lanes]]:
    """Return the functions `load` and `zeros` for this many lanes. The others take any number."""
    lanes = _LanesType(count)

    @intrinsic
    def load(_: Any, row: Any, start: Any) -> Definition:
        """Return `row.flat[start : start + count]`, of contiguous float32. The bounds are not checked."""

        def write(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.load(
                _address(context, builder, row, arguments[0], arguments[1], lanes.floats), align=4
            )

        return (lanes(row, types.intp), write) if _is_contiguous(row) else None

    @intrinsic
    def zeros(_: Any) -> Definition:
        return lanes(), lambda *_: lanes.floats(None)

    return load, zeros


load, zeros = lanes_of(LANES)


@intrinsic
def store(_: Any, row: Any, start: Any, values: Any) -> Definition:
    """Write the lanes into a contiguous float32 array from `flat[start]` on. The bounds are not checked."""

    def write(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(
            arguments[2], _address(context, builder, row, arguments[0], arguments[1], values.floats), align=4
        )

    return (types.void(row, types.intp, values), write) if _is_contiguous(row) else None


def _lane_by_lane(instructions: Callable[..., Any]) -> Any:
    """Return a function of two lanes or numbers, from one that writes the instructions for two vectors."""

    def write(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return instructions(
            builder, *(_spread(builder, value, signature.return_type.floats) for value in arguments)
        )

    @intrinsic
    def function(_: Any, left: Any, right: Any) -> Definition:
        lanes = left if isinstance(left, _LanesType) else right
        return lanes(*(kind if kind == lanes else types.float32 for kind in (left, right))), write

    return function


def _spread(builder: Any, value: Any, floats: Any) -> Any:
    """Return a vector as it is, and a float in every lane."""
    if value.type == floats:
        return value
    in_first_lane = builder.insert_element(floats(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(in_first_lane, in_first_lane, _integers_like(floats)(None))


def _define_operator(symbol: Callable[..., Any], instruction: str) -> None:
    # The flag lets a product and a sum become one instruction.
    function = _lane_by_lane(lambda builder, *pair: getattr(builder, instruction)(*pair, flags=["contract"]))

    # Numba wants this signature to equal the lambda's, so it has no annotations.
    @overload(symbol, jit_options={"forceinline": True})
    def choose(left, right):  # type: ignore[no-untyped-def]
        if isinstance(left, _LanesType) or isinstance(right, _LanesType):
            return lambda left, right: function(left, right)
        return None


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
    integers = _integers_like(values.type)
    shifted = builder.shl(builder.fptosi(powers, integers), integers(23))
    return builder.bitcast(builder.add(builder.bitcast(values, integers), shifted), values.type)


def _call_llvm(name: str) -> Callable[..., Any]:
    """Return a function that writes a call to LLVM's function of this name, on vectors."""

    def write(_: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floats = signature.return_type.floats
        kind = ir.FunctionType(floats, [floats] * len(arguments))
        function = builder.module.declare_intrinsic(f"llvm.{name}.v{floats.count}f32", fnty=kind)
        return builder.call(function, arguments)

    return write


@intrinsic
def nearest_whole(_: Any, values: Any) -> Definition:
    """Return each value rounded to the nearest whole number."""
    return values(values), _call_llvm("rint")


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, term: Any) -> Definition:
    """Return `left * right + term`. If `term` is a product too, this says which of the two to fuse."""
    return term(left, right, term), _call_llvm("fmuladd")


@numba.njit(forceinline=True)
def exp2(x: Lanes) -> Lanes:
    """Return 2 ** x for x < 127."""
    x = at_least(x, -60)  # This is as good as zero, and far from the slow subnormal numbers.
    whole = nearest_whole(x)
    fraction = x - whole
    # This minimax polynomial is within 2e-7 of 2 ** fraction, and exact at 0.
    value = 0.0013266996 * fraction + 0.0096658847
    value = value * fraction + 0.055506655
    value = value * fraction + 0.24022358
    value = value * fraction + 0.69314709
    value = value * fraction + 1
    return times_power_of_two(value, whole)
