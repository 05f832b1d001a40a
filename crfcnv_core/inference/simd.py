"""SIMD vectors for kernels: 8 float64 lanes, one for each state of a chain, or 16 float32 lanes.

A recurrence cannot be vectorised along the chain, and LLVM does not vectorise loops as short as
the state count. These intrinsics emit portable LLVM vector instructions instead. They can be
called only inside a kernel.

Conventions for the arguments of every intrinsic:
    array, index: A C-contiguous array of any shape, and a flat element index. Not bounds-checked.
    vector: The result of another intrinsic. Vectors support `+ - * /` with vectors and floats.

An operation has the precision of its first array or vector, or else that of its scalar. numba
supplies the leading `typing_context` argument.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

VECTOR_BITS = 512
LANES = VECTOR_BITS // 64  # of float64
SINGLE_LANES = VECTOR_BITS // 32  # of float32
ALIGNMENT = 4  # bytes that loads and stores may assume: the size of the smaller element type

INT32 = ir.IntType(32)
FMA_FLAGS = ("contract",)  # lets LLVM fuse a multiplication with an addition


class _ExpParameters(NamedTuple):
    mantissa_bits: int
    term_count: int  # of the Taylor series
    min_argument: float  # keeps a product of 3 float64 or 2 float32 results from being denormal


_EXP_PARAMETERS = {
    LANES: _ExpParameters(mantissa_bits=52, term_count=11, min_argument=-200.0),
    SINGLE_LANES: _ExpParameters(mantissa_bits=23, term_count=7, min_argument=-30.0),
}


class _VectorType(types.Type):
    """The numba type of a vector."""

    def __init__(self, dtype: Any, llvm_type: Any) -> None:
        super().__init__(f"vector({dtype})")
        self.dtype = dtype
        self.llvm_type = llvm_type


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Any) -> None:
        super().__init__(manager, vector_type, vector_type.llvm_type)


_VECTOR_TYPES = {
    types.float64: _VectorType(types.float64, ir.VectorType(ir.DoubleType(), LANES)),
    types.float32: _VectorType(types.float32, ir.VectorType(ir.FloatType(), SINGLE_LANES)),
}


@intrinsic
def splat(typing_context: Any, scalar: Any) -> Any:
    """Return a vector with `scalar` in every lane."""
    return _define_operation(lambda builder, vector: vector, scalar)


@intrinsic
def load(typing_context: Any, array: Any, index: Any) -> Any:
    """Return the full vector that starts at `array.flat[index]`."""
    return _define_operation(_emit_load, array, index)


@intrinsic
def load_masked(typing_context: Any, array: Any, index: Any, count: Any, fill: Any) -> Any:
    """Return `count` elements from `array.flat[index]` on, with `fill` in the remaining lanes.

    No further element is read, so `array` needs no padding.
    """

    def emit_masked_load(builder: Any, address: Any, count: Any, fill: Any) -> Any:
        mask = _emit_lane_mask(builder, "<", count, fill.type)
        return _emit_call(
            builder, "masked.load", address, INT32(ALIGNMENT), mask, fill, suffix=".p0"
        )

    return _define_operation(emit_masked_load, array, index, count, fill)


@intrinsic
def store(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write every lane of `vector`, from `array.flat[index]` on."""
    return _define_operation(_emit_store, array, index, vector, return_type=types.void)


@intrinsic
def accumulate(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Add every lane of `vector` to the elements from `array.flat[index]` on."""

    def emit_accumulate(builder: Any, address: Any, vector: Any) -> None:
        total = builder.fadd(_emit_load(builder, address), vector, flags=FMA_FLAGS)
        _emit_store(builder, address, total)

    return _define_operation(emit_accumulate, array, index, vector, return_type=types.void)


@intrinsic
def insert_lane(typing_context: Any, vector: Any, lane: Any, scalar: Any) -> Any:
    """Return `vector` with `scalar` in lane number `lane`."""

    def emit_insert(builder: Any, vector: Any, lane: Any, replacement: Any) -> Any:
        mask = _emit_lane_mask(builder, "==", lane, vector.type)
        return builder.select(mask, replacement, vector)

    return _define_operation(emit_insert, vector, lane, scalar)


@intrinsic
def broadcast_lane(typing_context: Any, vector: Any, lane: Any) -> Any:
    """Return lane number `lane` in every lane: one shuffle, if `lane` is constant when unrolled."""

    def emit_broadcast(builder: Any, vector: Any, lane: Any) -> Any:
        return _emit_splat(builder, builder.extract_element(vector, lane), vector.type.count)

    return _define_operation(emit_broadcast, vector, lane)


@intrinsic
def maximum(typing_context: Any, left: Any, right: Any) -> Any:
    """Return the lane-wise maximum; `right` wherever either operand is NaN."""
    return _define_operation(_emit_maximum, left, right)


@intrinsic
def minimum(typing_context: Any, left: Any, right: Any) -> Any:
    """Return the lane-wise minimum; `right` wherever either operand is NaN."""
    return _define_operation(_emit_minimum, left, right)


@intrinsic
def absolute(typing_context: Any, vector: Any) -> Any:
    """Return the lane-wise absolute value."""
    return _define_operation(lambda builder, vector: _emit_call(builder, "fabs", vector), vector)


@intrinsic
def sqrt(typing_context: Any, vector: Any) -> Any:
    """Return the lane-wise square root."""
    return _define_operation(lambda builder, vector: _emit_call(builder, "sqrt", vector), vector)


@intrinsic
def exp(typing_context: Any, vector: Any) -> Any:
    """Return the lane-wise exponential, to a relative error of about 3e-13 in float64.

    Arguments are clamped from below, at −200 in float64 and −30 in float32, so the result is
    never zero. Overflow is not handled.
    """
    return _define_operation(_emit_exp, vector)


@intrinsic
def reduce_sum(typing_context: Any, vector: Any) -> Any:
    """Return the sum of the lanes, as a scalar."""

    def emit_sum(builder: Any, vector: Any) -> Any:
        return _emit_reduction(builder, vector, builder.fadd)

    return _define_operation(emit_sum, vector, return_type=vector.dtype)


@intrinsic
def reduce_max(typing_context: Any, vector: Any) -> Any:
    """Return the maximum of the lanes, as a scalar."""

    def emit_max(builder: Any, vector: Any) -> Any:
        return _emit_reduction(builder, vector, lambda x, y: _emit_maximum(builder, x, y))

    return _define_operation(emit_max, vector, return_type=vector.dtype)


def _define_operation(
    emit: Callable[..., Any], *argument_types: Any, return_type: Any = None
) -> tuple[Any, Any]:
    """Return an intrinsic's signature and code generator. It returns a vector by default."""
    dtypes = (argument.dtype for argument in argument_types if hasattr(argument, "dtype"))
    vector_type = _VECTOR_TYPES[next(dtypes, argument_types[0])]

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = _lower_arguments(context, builder, signature.args, values, vector_type)
        result = emit(builder, *operands)
        return context.get_dummy_value() if return_type == types.void else result

    return (return_type or vector_type)(*argument_types), generate_code


def _lower_arguments(
    context: Any, builder: Any, argument_types: Any, values: Any, vector_type: _VectorType
) -> list[Any]:
    """Lower an array and its index to one address, an integer to int64, and a float to a vector."""
    operands = []
    arguments = zip(argument_types, values, strict=True)
    for argument_type, value in arguments:
        if isinstance(argument_type, types.Array):
            if argument_type.layout != "C":
                raise TypeError(f"array must be C-contiguous, got {argument_type}")
            data = context.make_array(argument_type)(context, builder, value).data
            index_type, index = next(arguments)
            address = builder.gep(data, [context.cast(builder, index, index_type, types.int64)])
            operands.append(builder.bitcast(address, vector_type.llvm_type.as_pointer()))
        elif isinstance(argument_type, types.Integer):
            operands.append(context.cast(builder, value, argument_type, types.int64))
        elif argument_type == vector_type:
            operands.append(value)
        else:
            scalar = context.cast(builder, value, argument_type, vector_type.dtype)
            operands.append(_emit_splat(builder, scalar, vector_type.llvm_type.count))
    return operands


def _emit_load(builder: Any, address: Any) -> Any:
    return builder.load(address, align=ALIGNMENT)


def _emit_store(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, address, ALIGNMENT)


def _emit_shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, len(order))(order))


def _emit_splat(builder: Any, scalar: Any, lane_count: int) -> Any:
    undefined = ir.VectorType(scalar.type, lane_count)(ir.Undefined)
    vector = builder.insert_element(undefined, scalar, INT32(0))
    return _emit_shuffle(builder, vector, [0] * lane_count)


def _emit_lane_mask(builder: Any, comparison: str, bound: Any, llvm_type: Any) -> Any:
    """Compare each lane's number with the integer `bound`."""
    bounds = _emit_splat(builder, bound, llvm_type.count)
    lane_numbers = bounds.type(list(range(llvm_type.count)))
    return builder.icmp_signed(comparison, lane_numbers, bounds)


def _emit_call(builder: Any, name: str, *operands: Any, suffix: str = "") -> Any:
    """Call the LLVM intrinsic `name`, whose result has the type of its last operand."""
    result_type = operands[-1].type
    function_type = ir.FunctionType(result_type, [operand.type for operand in operands])
    mangled_name = f"llvm.{name}.v{result_type.count}{result_type.element.intrinsic_name}{suffix}"
    function = cgutils.get_or_insert_function(builder.module, function_type, mangled_name)
    return builder.call(function, operands)


def _emit_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _emit_minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _emit_multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(builder.fmul(left, right, flags=FMA_FLAGS), addend, flags=FMA_FLAGS)


def _emit_reduction(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Reduce the lanes to a scalar with a butterfly network."""
    stride = lane_count = vector.type.count
    while stride := stride // 2:
        partners = [lane ^ stride for lane in range(lane_count)]
        vector = combine(vector, _emit_shuffle(builder, vector, partners))
    return builder.extract_element(vector, INT32(0))


def _emit_polynomial(builder: Any, coefficients: list[float], x: Any) -> Any:
    """Evaluate by Estrin's scheme, whose multiplications are independent of one another."""
    terms = [x.type(coefficient) for coefficient in coefficients]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        combined = [_emit_multiply_add(builder, high, x, low) for low, high in pairs]
        terms = combined + terms[2 * len(combined) :]
        x = builder.fmul(x, x)
    return terms[0]


def _emit_exp(builder: Any, x: Any) -> Any:
    """Reduce the range as exp(x) = 2^k exp(r), with k = round(x / ln 2), and expand exp(r)."""
    float_type = x.type
    integer_type = ir.VectorType(ir.IntType(VECTOR_BITS // float_type.count), float_type.count)
    mantissa_bits, term_count, min_argument = _EXP_PARAMETERS[float_type.count]
    x = _emit_maximum(builder, x, float_type(min_argument))
    power = _emit_call(builder, "rint", builder.fmul(x, float_type(1 / math.log(2))))
    remainder = _emit_multiply_add(builder, power, float_type(-math.log(2)), x)
    coefficients = [1 / math.factorial(degree) for degree in range(term_count)]
    series = _emit_polynomial(builder, coefficients, remainder)
    # Adding 1.5 × 2^mantissa_bits leaves k in the low bits, which then shift into the exponent.
    biased_power = builder.fadd(power, float_type(1.5 * 2.0**mantissa_bits))
    exponent = builder.shl(builder.bitcast(biased_power, integer_type), integer_type(mantissa_bits))
    result_bits = builder.add(builder.bitcast(series, integer_type), exponent)
    return builder.bitcast(result_bits, float_type)


def _register_operator(python_operator: Any, instruction: str) -> None:
    """Overload a binary operator for two vectors, or a vector and a float in either order."""
    result_types = {
        operand_types: vector_type
        for vector_type in _VECTOR_TYPES.values()
        for other_type in (vector_type, *_VECTOR_TYPES)
        for operand_types in ((vector_type, other_type), (other_type, vector_type))
    }

    def emit_instruction(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=FMA_FLAGS)

    @type_callable(python_operator)
    def create_typer(typing_context: Any) -> Any:
        return lambda left, right: result_types.get((left, right))

    for operand_types in result_types:
        _, generate_code = _define_operation(emit_instruction, *operand_types)
        lower_builtin(python_operator, *operand_types)(generate_code)


_register_operator(operator.add, "fadd")
_register_operator(operator.iadd, "fadd")
_register_operator(operator.sub, "fsub")
_register_operator(operator.mul, "fmul")
_register_operator(operator.imul, "fmul")
_register_operator(operator.truediv, "fdiv")
