"""Sixteen floats as one value in numba, which LLVM maps onto whatever vector registers the CPU has.

numba vectorises simple loops by itself, but cannot transpose a tile or keep a sum of rows in a register.
Arrays must be float32 in C order. Offsets count from their first element and are not checked.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, register_model

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INT = ir.IntType(32)
# Callers leave out the first argument, which numba's own annotations do not know.
_intrinsic: Any = intrinsic


class _LanesType(types.Type):
    pass


_lanes = _LanesType("xraypose.lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())


def _shuffled(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, LANES), picks))


@_intrinsic
def zeros(typing: Any) -> Any:
    return _lanes(), lambda *_: ir.Constant(_VECTOR, None)


@_intrinsic
def load(typing: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, *values[:2]), align=4)

    return _lanes(array, types.int64), emit


@_intrinsic
def store(typing: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, array, *values[:2]), align=4)

    return types.void(array, types.int64, _lanes), emit


def _prefetcher(locality: int) -> Any:
    @_intrinsic
    def prefetch(typing: Any, array: Any, offset: Any) -> Any:
        """Start fetching that place from memory. It may lie outside the array."""

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, array, *values[:2])
            kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
            to_read, as_data = _INT(0), _INT(1)
            function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
            builder.call(function, [address, to_read, _INT(locality), as_data])

        return types.void(array, offset), emit

    return prefetch


# Into the second cache, and into the first too.
prefetch, prefetch_near = _prefetcher(2), _prefetcher(3)


@_intrinsic
def add_scaled(typing: Any, total: Any, weight: Any, value: Any) -> Any:
    """`total + weight * value`, for one number `weight`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        single = builder.insert_element(ir.Constant(_VECTOR, None), values[1], _INT(0))
        product = builder.fmul(_shuffled(builder, single, single, [0] * LANES), values[2], flags=["fast"])
        return builder.fadd(values[0], product, flags=["fast"])

    return _lanes(_lanes, types.float32, _lanes), emit


@_intrinsic
def transpose(
    typing: Any, source: Any, offset: Any, step: Any, target: Any, target_offset: Any, target_step: Any
) -> Any:
    """Copy a tile of 16 x 16 values, transposed. The steps lead from one of its rows to the next."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def addresses(kind: Any, array: Any, first: Any, stride: Any) -> list[Any]:
            offsets = [builder.add(first, builder.mul(stride, stride.type(n))) for n in range(LANES)]
            return [_address(context, builder, kind, array, offset) for offset in offsets]

        rows = [builder.load(address, align=4) for address in addresses(source, *values[:3])]
        # Each round swaps one bit of the row's number with that bit of the lane's.
        for bit in (1, 2, 4, 8):
            picks = [LANES + lane - bit if lane & bit else lane for lane in range(LANES)]
            rows = [
                _shuffled(builder, rows[n & ~bit], rows[n | bit], [pick + (n & bit) for pick in picks])
                for n in range(LANES)
            ]
        for row, address in zip(rows, addresses(target, *values[3:]), strict=True):
            builder.store(row, address, align=4)

    return types.void(source, types.int64, types.int64, target, types.int64, types.int64), emit
