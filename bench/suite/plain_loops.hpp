// What a careful programmer gets from the compiler: loops with the contract's semantics, at -O3
// -march=native. Shapes are known only at run time, as in a framework. Each takes its row's problem and
// arguments.
#pragma once

#include "core/problem.hpp"

namespace eltjit::bench::plain {

using Loop = void (*)(const core::Problem& problem, void* const* arguments);

// add, mul or min of a 4-D tensor, in nchw, nhwc or blocks of channels, with an nc one. f32.
Loop per_channel(Op op);
// add or mul of dense tensors of one shape, layout and type; or min, of u8.
Loop flat(Op op, DType type);
// tanh, exp, log or erf of a dense f32 tensor.
Loop function(Op op);

void copy(const core::Problem& problem, void* const* arguments);
void fill(const core::Problem& problem, void* const* arguments);
void scaled_s8_add(const core::Problem& problem, void* const* arguments);
// The second operand is nchw; the first has the output's layout.
void add_nchw(const core::Problem& problem, void* const* arguments);
void copy_from_nchw(const core::Problem& problem, void* const* arguments);
void copy_to_nchw(const core::Problem& problem, void* const* arguments);
// To nc or to c.
void sum(const core::Problem& problem, void* const* arguments);
void per_channel_mul_backward(const core::Problem& problem, void* const* arguments);

// The first operand holds s32 indices, and the second is the table.
void gather(const core::Problem& problem, void* const* arguments);
void embedding_backward(const core::Problem& problem, void* const* arguments);

// u8 nhwc with three channels to f32 nchw.
void normalise_images(const core::Problem& problem, void* const* arguments);
inline constexpr float dropout_rate = 0.1F;
void dropout(const core::Problem& problem, void* const* arguments);
inline constexpr float rotary_base = 10'000;
void rotary_embedding(const core::Problem& problem, void* const* arguments);
void causal_mask(const core::Problem& problem, void* const* arguments);

void se_block(const core::Problem& problem, void* const* arguments);
void se_block_backward(const core::Problem& problem, void* const* arguments);
void bias_gelu(const core::Problem& problem, void* const* arguments);
void bias_gelu_backward(const core::Problem& problem, void* const* arguments);
void masked_scores(const core::Problem& problem, void* const* arguments);
void masked_scores_backward(const core::Problem& problem, void* const* arguments);
Loop swiglu(DType type);
Loop swiglu_backward(DType type);
void lstm_cell(const core::Problem& problem, void* const* arguments);
void lstm_cell_backward(const core::Problem& problem, void* const* arguments);
void adam_step(const core::Problem& problem, void* const* arguments);

}  // namespace eltjit::bench::plain
