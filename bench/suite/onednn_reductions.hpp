// Softmax and the norms, with their neighbours, as oneDNN does them best.
#pragma once

#include "bench/suite/onednn_steps.hpp"

namespace eltjit::bench {

inline constexpr float epsilon = 1e-5F;
inline constexpr std::int64_t groups = 32;

// The tensors of a program of reduction_rows.cpp, or of its gradient.
struct Pass {
  Desc x;
  Arguments in;
  Arguments out;  // Temporaries in a backward pass.
  Arguments d_out;
  Arguments d_in;  // Of the chosen inputs.

  bool is_backward() const { return !d_in.empty(); }
};

dnnl::primitive_desc describe_softmax(const dnnl::memory::desc& x);

// Each adds the steps of a pass, or throws if this oneDNN or this layout has none.
namespace onednn {

using Way = void (*)(OneDnnSteps& steps, const Pass& pass);

void softmax(OneDnnSteps& steps, const Pass& pass);
void log_softmax(OneDnnSteps& steps, const Pass& pass);
void softmax_from_result(OneDnnSteps& steps, const Pass& pass);
void layer_norm(OneDnnSteps& steps, const Pass& pass);
void rms_norm(OneDnnSteps& steps, const Pass& pass);
void batch_norm(OneDnnSteps& steps, const Pass& pass);
void group_norm(OneDnnSteps& steps, const Pass& pass);
// On nchw a group is a row. This is JIT code where group norm's backward pass is not.
void group_norm_by_rows(OneDnnSteps& steps, const Pass& pass);
void scores(OneDnnSteps& steps, const Pass& pass);
void scores_by_scale(OneDnnSteps& steps, const Pass& pass);
void residual_layer_norm(OneDnnSteps& steps, const Pass& pass);
void residual_rms_norm(OneDnnSteps& steps, const Pass& pass);
void cross_entropy(OneDnnSteps& steps, const Pass& pass);

}  // namespace onednn
}  // namespace eltjit::bench
