// eltjit's C API. Each call means what its C++ namesake does; docs/api.md has the contract.
//
// A call that can fail returns a status, throws nothing, and writes its last argument only on success.
// Descriptors and kernels are immutable and usable from any thread. No handle depends on another:
// destroy them in any order.
#ifndef ELTJIT_ELTJIT_H
#define ELTJIT_ELTJIT_H

#include <eltjit/export.h>

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// What became of a call.
typedef enum eltjit_status {
  ELTJIT_OK,                ///< It succeeded.
  ELTJIT_INVALID_ARGUMENT,  ///< The request is malformed or contradicts itself.
  ELTJIT_LIMIT_EXCEEDED,    ///< The request is past a stated limit.
  ELTJIT_UNSUPPORTED,       ///< The request is valid, but what it asks for cannot run here.
  ELTJIT_OUT_OF_MEMORY,     ///< An allocation failed.
  ELTJIT_INTERNAL           ///< A fault of the library, or an exception from a callback.
} eltjit_status;

/// The cause of this thread's latest failure, valid until its next one. Empty before the first.
ELTJIT_API const char* eltjit_last_error(void);

// ---- Tensors ----

/// How an element is stored. Those of f64, s32, s64 and boolean are values of that type; those of s16 and u16
/// are values of s32, those of u32 of s64, and the rest of f32.
typedef int eltjit_dtype;
enum {
  // clang-format off
  ELTJIT_F32, ELTJIT_BF16, ELTJIT_F16, ELTJIT_S8, ELTJIT_U8,
  ELTJIT_F64, ELTJIT_S32, ELTJIT_S64, ELTJIT_BOOLEAN, ELTJIT_F8_E4M3, ELTJIT_F8_E5M2,
  ELTJIT_S16, ELTJIT_U16, ELTJIT_U32
  // clang-format on
};

/// The number of types. They are numbered from 0.
ELTJIT_API int eltjit_dtype_count(void);
/// A type's name, such as "bf16", or null if there is no such type.
ELTJIT_API const char* eltjit_dtype_name(eltjit_dtype type);
/// The type with this name, or with a usual one such as "float32", in any letter case.
ELTJIT_API eltjit_status eltjit_dtype_named(const char* name, eltjit_dtype* type);

/// Stands for an extent, a stride or a slice's start that is value `k`, from 0 to 15, of a kernel's last
/// argument.
#define ELTJIT_DYNAMIC(k) (INT64_MIN + 256 + (k))

/// A tensor's type, dims, layout and placement. Dims are in logical order (N, C, H, W) in every layout.
typedef struct eltjit_desc eltjit_desc;

/// One inner block of a layout: `nChw16c` has {1, 16}.
typedef struct eltjit_block {
  int32_t axis;  ///< The logical axis that it cuts.
  int32_t size;  ///< Its length in elements.
} eltjit_block;

/// What a descriptor holds. The arrays live as long as it does.
typedef struct eltjit_desc_info {
  eltjit_dtype type;           ///< The element type.
  size_t rank;                 ///< The length of `dims` and of `strides`.
  const int64_t* dims;         ///< The logical extents.
  const int64_t* strides;      ///< In elements; on a blocked axis, from one whole block to the next.
  size_t block_count;          ///< The length of `blocks`.
  const eltjit_block* blocks;  ///< Outermost first.
  size_t bytes;                ///< The size to allocate, with padding and gaps; `SIZE_MAX` if unbound.
} eltjit_desc_info;

/// By a oneDNN layout tag, or row-major if `layout` is null.
ELTJIT_API eltjit_status eltjit_desc_create(eltjit_dtype type, size_t rank, const int64_t* dims,
                                            const char* layout, eltjit_desc** desc);
/// By strides, in elements. They may be negative: the pointer is to element (0, ..., 0).
ELTJIT_API eltjit_status eltjit_desc_strided(eltjit_dtype type, size_t rank, const int64_t* dims,
                                             const int64_t* strides, eltjit_desc** desc);
/// A copy whose first axis lies on `axis` of the iteration space; -1 aligns it at the last axis.
ELTJIT_API eltjit_status eltjit_desc_at_axis(const eltjit_desc* desc, int axis, eltjit_desc** copy);
/// A copy with another element type.
ELTJIT_API eltjit_status eltjit_desc_with_type(const eltjit_desc* desc, eltjit_dtype type,
                                               eltjit_desc** copy);
/// `count` indices of an axis, from `start`. The pointer is still the whole tensor's.
ELTJIT_API eltjit_status eltjit_desc_slice(const eltjit_desc* desc, int axis, int64_t start, int64_t count,
                                           eltjit_desc** copy);
/// The same elements with an axis as two, of extents `outer` and the rest.
ELTJIT_API eltjit_status eltjit_desc_split(const eltjit_desc* desc, int axis, int64_t outer,
                                           eltjit_desc** copy);
/// A longer axis, whose new elements are in no memory. For inputs only.
ELTJIT_API eltjit_status eltjit_desc_pad(const eltjit_desc* desc, int axis, int64_t before, int64_t after,
                                         eltjit_desc** copy);

/// The axis counts the windows that fit, and a new last axis the places within one. For inputs only.
ELTJIT_API eltjit_status eltjit_desc_window(const eltjit_desc* desc, int axis, int64_t size, int64_t stride,
                                            int64_t dilation, eltjit_desc** copy);

/// The constant descriptor in which each `ELTJIT_DYNAMIC(k)` is `values[k]`, of `count` values.
ELTJIT_API eltjit_status eltjit_desc_bind(const eltjit_desc* desc, size_t count, const int64_t* values,
                                          eltjit_desc** copy);
/// Reads a descriptor.
ELTJIT_API eltjit_status eltjit_desc_inspect(const eltjit_desc* desc, eltjit_desc_info* info);
/// 1 for equal type, dims, layout and placement, else 0. Null equals only null.
ELTJIT_API int eltjit_desc_equal(const eltjit_desc* a, const eltjit_desc* b);
/// Frees a descriptor. Null is allowed.
ELTJIT_API void eltjit_desc_destroy(eltjit_desc* desc);

// ---- Programs ----

/// The operators. docs/operators.md gives each one's operands, error bound and derivative.
typedef int eltjit_op;
enum {
  // clang-format off
  ELTJIT_OP_ADD, ELTJIT_OP_SUB, ELTJIT_OP_MUL, ELTJIT_OP_DIV, ELTJIT_OP_MIN, ELTJIT_OP_MAX, ELTJIT_OP_TANH,
  ELTJIT_OP_NEG, ELTJIT_OP_ABS, ELTJIT_OP_SQRT, ELTJIT_OP_RSQRT, ELTJIT_OP_FMA, ELTJIT_OP_CLAMP,
  ELTJIT_OP_EQ, ELTJIT_OP_NE, ELTJIT_OP_LT, ELTJIT_OP_LE, ELTJIT_OP_GT, ELTJIT_OP_GE, ELTJIT_OP_SELECT,
  ELTJIT_OP_FLOOR, ELTJIT_OP_ROUND, ELTJIT_OP_EXP, ELTJIT_OP_LOG, ELTJIT_OP_ERF, ELTJIT_OP_SIGMOID,
  ELTJIT_OP_RELU, ELTJIT_OP_LEAKY_RELU, ELTJIT_OP_GELU, ELTJIT_OP_GELU_TANH, ELTJIT_OP_SILU,
  ELTJIT_OP_HARDSWISH, ELTJIT_OP_HARDSIGMOID, ELTJIT_OP_SOFTPLUS,
  ELTJIT_OP_TRUNC, ELTJIT_OP_CEIL, ELTJIT_OP_SIGN, ELTJIT_OP_FLOOR_DIV, ELTJIT_OP_MOD,
  ELTJIT_OP_BIT_AND, ELTJIT_OP_BIT_OR, ELTJIT_OP_BIT_XOR, ELTJIT_OP_BIT_NOT,
  ELTJIT_OP_SHIFT_LEFT, ELTJIT_OP_SHIFT_RIGHT,
  ELTJIT_OP_POW, ELTJIT_OP_SIN, ELTJIT_OP_COS, ELTJIT_OP_EXPM1, ELTJIT_OP_LOG1P, ELTJIT_OP_ELU, ELTJIT_OP_MISH,
  ELTJIT_OP_LOG2, ELTJIT_OP_LOG10, ELTJIT_OP_EXP2, ELTJIT_OP_TAN, ELTJIT_OP_ASIN, ELTJIT_OP_ACOS,
  ELTJIT_OP_ATAN, ELTJIT_OP_ATAN2, ELTJIT_OP_SINH, ELTJIT_OP_COSH, ELTJIT_OP_ASINH, ELTJIT_OP_ACOSH,
  ELTJIT_OP_ATANH, ELTJIT_OP_ERFC, ELTJIT_OP_HYPOT, ELTJIT_OP_FMOD, ELTJIT_OP_COPYSIGN
  // clang-format on
};

/// The number of operators. They are numbered from 0.
ELTJIT_API int eltjit_op_count(void);
/// An operator's name, such as "tanh", or null if there is no such operator.
ELTJIT_API const char* eltjit_op_name(eltjit_op op);
/// How many operands an operator takes, or 0 if there is no such operator.
ELTJIT_API size_t eltjit_op_arity(eltjit_op op);
/// The operator with this name, in any letter case.
ELTJIT_API eltjit_status eltjit_op_named(const char* name, eltjit_op* op);

/// The functions of a value over some axes of the iteration space.
typedef int eltjit_reduction;
enum {
  // clang-format off
  ELTJIT_REDUCE_SUM, ELTJIT_REDUCE_MAX, ELTJIT_REDUCE_MIN, ELTJIT_MEAN,
  ELTJIT_SOFTMAX, ELTJIT_LOG_SOFTMAX, ELTJIT_LOGSUMEXP,
  ELTJIT_VARIANCE, ELTJIT_ARGMAX, ELTJIT_ARGMIN, ELTJIT_REDUCE_PROD, ELTJIT_REDUCE_ANY, ELTJIT_REDUCE_ALL,
  ELTJIT_CUMSUM
  // clang-format on
};

/// An expression graph over tensors. Build it on one thread at a time.
typedef struct eltjit_program eltjit_program;

/// One number for each point of a program's iteration space, or a constant. Copy it freely; it needs no
/// freeing.
typedef struct eltjit_value {
  uint64_t opaque[2];  ///< Not for the caller.
} eltjit_value;

/// An empty program.
ELTJIT_API eltjit_status eltjit_program_create(eltjit_program** program);
/// Adds an input, and gives its elements.
ELTJIT_API eltjit_status eltjit_program_input(eltjit_program* program, const eltjit_desc* desc,
                                              eltjit_value* value);
/// The same, where the elements that `eltjit_desc_pad` adds read as `outside` and not as 0.
ELTJIT_API eltjit_status eltjit_program_padded_input(eltjit_program* program, const eltjit_desc* desc,
                                                     eltjit_value outside, eltjit_value* value);

/// An input that is read at computed indices. Copy it freely; it needs no freeing.
typedef struct eltjit_table {
  uint64_t opaque[2];  ///< Not for the caller.
} eltjit_table;

/// Adds such an input. It takes no part in broadcasting.
ELTJIT_API eltjit_status eltjit_program_table(eltjit_program* program, const eltjit_desc* desc,
                                              eltjit_table* table);

/// The element at `count` indices. One that is outside its axis gives `*outside`; if that pointer is null, it
/// is an error of `eltjit_kernel_run`.
ELTJIT_API eltjit_status eltjit_program_at(eltjit_program* program, eltjit_table table, size_t count,
                                           const eltjit_value* indices, const eltjit_value* outside,
                                           eltjit_value* value);

/// A constant, usable in any program.
ELTJIT_API eltjit_value eltjit_constant(float constant);
/// Constants that keep their precision until they take the type of another operand.
ELTJIT_API eltjit_value eltjit_constant_double(double constant);
ELTJIT_API eltjit_value eltjit_constant_integer(int64_t constant);
/// The type of a value: boolean, s32, s64, f32 or f64.
ELTJIT_API eltjit_status eltjit_program_type(const eltjit_program* program, eltjit_value x,
                                             eltjit_dtype* type);
/// Applies `op` to `count` operands.
ELTJIT_API eltjit_status eltjit_program_call(eltjit_program* program, eltjit_op op, size_t count,
                                             const eltjit_value* operands, eltjit_value* value);
/// The value that a store to `type` and a load would give.
ELTJIT_API eltjit_status eltjit_program_cast(eltjit_program* program, eltjit_value x, eltjit_dtype type,
                                             eltjit_value* value);
/// The s64 index of each point along an axis of the iteration space. A negative axis counts from the end.
ELTJIT_API eltjit_status eltjit_program_index(eltjit_program* program, int axis, eltjit_value* value);
/// An f32 in [0, 1) that depends only on the integer `seed` and on the point's row-major position.
ELTJIT_API eltjit_status eltjit_program_uniform(eltjit_program* program, eltjit_value seed,
                                                eltjit_value* value);
/// Applies `reduction` over `count` axes. Negative ones count from the end.
ELTJIT_API eltjit_status eltjit_program_reduce(eltjit_program* program, eltjit_reduction reduction,
                                               eltjit_value x, size_t count, const int* axes,
                                               eltjit_value* value);
/// (x - mean) / sqrt(variance + epsilon), over `count` axes.
ELTJIT_API eltjit_status eltjit_program_layer_norm(eltjit_program* program, eltjit_value x, size_t count,
                                                   const int* axes, eltjit_value epsilon,
                                                   eltjit_value* value);
/// x / sqrt(mean(x * x) + epsilon), over `count` axes.
ELTJIT_API eltjit_status eltjit_program_rms_norm(eltjit_program* program, eltjit_value x, size_t count,
                                                 const int* axes, eltjit_value epsilon, eltjit_value* value);
/// Adds an output. It spans the iteration space, or has extent 1 on axes along which `value` is constant.
ELTJIT_API eltjit_status eltjit_program_output(eltjit_program* program, const eltjit_desc* desc,
                                               eltjit_value value);
/// Adds an output that sums `value` over every axis on which `desc` has extent 1.
ELTJIT_API eltjit_status eltjit_program_sum(eltjit_program* program, const eltjit_desc* desc,
                                            eltjit_value value);
/// Adds an output that starts as zeros, and gets each point's `value` added at that point's `count` indices.
ELTJIT_API eltjit_status eltjit_program_scatter_add(eltjit_program* program, const eltjit_desc* desc,
                                                    size_t count, const eltjit_value* indices,
                                                    eltjit_value value);

/// Adds an output of which only the named elements are written. Among points with equal indices, the last in
/// row-major order wins.
ELTJIT_API eltjit_status eltjit_program_scatter(eltjit_program* program, const eltjit_desc* desc,
                                                size_t count, const eltjit_value* indices,
                                                eltjit_value value);

/// Makes a run fail with this message, before it writes, if the condition is false at any point.
ELTJIT_API eltjit_status eltjit_program_require(eltjit_program* program, eltjit_value condition,
                                                const char* message);

/// The backward program. Its inputs are those of `program`, then a gradient for each of its outputs and
/// sums. Its outputs are the gradients of the `count` chosen `inputs`.
ELTJIT_API eltjit_status eltjit_gradient(const eltjit_program* program, size_t count, const int* inputs,
                                         eltjit_program** backward);
/// Like `eltjit_gradient`, from saved results. `forward` is `program` with `*saved_count` further outputs,
/// whose descriptors go into `saved`, which must have room for 32. The inputs of `backward` are those of
/// `program`, all the outputs of `forward`, and a gradient for each output of `program`. The caller destroys
/// all that it gets.
ELTJIT_API eltjit_status eltjit_differentiate(const eltjit_program* program, size_t count, const int* inputs,
                                              eltjit_program** forward, eltjit_program** backward,
                                              size_t* saved_count, eltjit_desc** saved);
/// Frees a program. Null is allowed.
ELTJIT_API void eltjit_program_destroy(eltjit_program* program);

// ---- Making kernels ----

/// What runs a kernel, in the order tried. `ELTJIT_BACKEND_ANY` asks for the first that can.
typedef int eltjit_backend;
enum {
  ELTJIT_BACKEND_ANY,
  ELTJIT_BACKEND_AVX512,
  ELTJIT_BACKEND_AVX2,
  ELTJIT_BACKEND_ONEDNN,
  ELTJIT_BACKEND_SCALAR
};

/// How closely the transcendental functions follow their true values.
typedef int eltjit_accuracy;
enum { ELTJIT_ACCURACY_ACCURATE, ELTJIT_ACCURACY_FAST, ELTJIT_ACCURACY_NATIVE };

/// Which of equal extremes gets the gradient of `min`, `max` and their reductions.
typedef int eltjit_ties;
enum { ELTJIT_TIES_FIRST, ELTJIT_TIES_SECOND, ELTJIT_TIES_SPLIT };

/// Choices for one kernel. Zeros are the defaults, and so is a null pointer to options.
typedef struct eltjit_options {
  eltjit_backend backend;    ///< Asking for one that cannot run is an error.
  eltjit_accuracy accuracy;  ///< See docs/operators.md for the bounds.
  eltjit_ties ties;          ///< For gradients of `min` and `max`.
} eltjit_options;

/// A compiled program. Its arguments are the program's inputs in order, then its outputs in order. If any
/// extent or stride is dynamic, a `const int64_t*` to the values comes last.
typedef struct eltjit_kernel eltjit_kernel;

/// The kernel of a program.
ELTJIT_API eltjit_status eltjit_compile(const eltjit_program* program, const eltjit_options* options,
                                        eltjit_kernel** kernel);
/// z = op(x).
ELTJIT_API eltjit_status eltjit_unary(eltjit_op op, const eltjit_desc* x, const eltjit_desc* z,
                                      const eltjit_options* options, eltjit_kernel** kernel);
/// z = op(x, y).
ELTJIT_API eltjit_status eltjit_binary(eltjit_op op, const eltjit_desc* x, const eltjit_desc* y,
                                       const eltjit_desc* z, const eltjit_options* options,
                                       eltjit_kernel** kernel);
/// z = x: a change of layout or type, with broadcast.
ELTJIT_API eltjit_status eltjit_copy(const eltjit_desc* x, const eltjit_desc* z,
                                     const eltjit_options* options, eltjit_kernel** kernel);
/// Sets all of z to one value. The kernel's arguments are a pointer to that value, then z. It is a `double`,
/// `int32_t`, `int64_t` or `bool` for a z of that type, and else a `float`.
ELTJIT_API eltjit_status eltjit_fill(const eltjit_desc* z, const eltjit_options* options,
                                     eltjit_kernel** kernel);
/// dx from the forward input x and the output's gradient dz.
ELTJIT_API eltjit_status eltjit_unary_backward(eltjit_op op, const eltjit_desc* x, const eltjit_desc* dz,
                                               const eltjit_desc* dx, const eltjit_options* options,
                                               eltjit_kernel** kernel);
/// dx and dy, each summed over its broadcast axes. One that is null is no kernel argument.
ELTJIT_API eltjit_status eltjit_binary_backward(eltjit_op op, const eltjit_desc* x, const eltjit_desc* y,
                                                const eltjit_desc* dz, const eltjit_desc* dx,
                                                const eltjit_desc* dy, const eltjit_options* options,
                                                eltjit_kernel** kernel);
/// Frees a kernel, and with it its function. Null is allowed.
ELTJIT_API void eltjit_kernel_destroy(eltjit_kernel* kernel);

// ---- Running kernels ----

/// One part of a kernel's work.
typedef void (*eltjit_task)(void* work, int index);
/// A caller's thread pool. When it returns, it must have run `task(work, i)` for every i below `count`.
typedef void (*eltjit_parallel_for)(void* pool, int count, eltjit_task task, void* work);
/// To be cast to a function that returns nothing and takes one pointer for each argument.
typedef void (*eltjit_function)(void);

/// Checks the `count` pointers, then runs, on OpenMP threads where that pays.
ELTJIT_API eltjit_status eltjit_kernel_run(const eltjit_kernel* kernel, size_t count, void* const* pointers);
/// The same, on the caller's threads. `pool` is passed to `parallel_for`.
ELTJIT_API eltjit_status eltjit_kernel_run_on(const eltjit_kernel* kernel, eltjit_parallel_for parallel_for,
                                              void* pool, size_t count, void* const* pointers);
/// A bare function of `count` pointers that does the whole job on the calling thread and checks nothing.
ELTJIT_API eltjit_status eltjit_kernel_function(const eltjit_kernel* kernel, size_t count,
                                                eltjit_function* function);
/// Gives 1 if it reads that argument, and else 0. An input that it does not read may be null.
ELTJIT_API eltjit_status eltjit_kernel_reads(const eltjit_kernel* kernel, int argument, int* reads);
/// What runs this kernel.
ELTJIT_API eltjit_status eltjit_kernel_backend(const eltjit_kernel* kernel, eltjit_backend* backend);
/// In words, what was generated, or why a fallback was taken. Release the text with `free`.
ELTJIT_API eltjit_status eltjit_kernel_explain(const eltjit_kernel* kernel, char** text);

// ---- The kernel cache ----

/// The cache's counts since the process began, and its present size.
typedef struct eltjit_cache_info {
  uint64_t hits;       ///< Requests that found their kernel.
  uint64_t misses;     ///< Requests that made one.
  uint64_t evictions;  ///< Kernels dropped to stay within the capacity.
  size_t kernels;      ///< Kernels held now.
  size_t bytes;        ///< Their code and bookkeeping.
  size_t capacity;     ///< The most that `bytes` may be.
} eltjit_cache_info;

/// The cache's counts.
ELTJIT_API eltjit_status eltjit_cache_stats(eltjit_cache_info* info);
/// Bounds the cache, in bytes, and evicts down to that. 0 turns caching off. Live kernels stay valid.
ELTJIT_API eltjit_status eltjit_set_cache_capacity(size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
