// The oneDNN backend. Its primitives work on batches of f32, because its own conversions, and its reading of
// padding, do not keep the contract.
#include "core/operators.hpp"
#include "core/out_of_memory.hpp"
#include "ref/backends.hpp"
#include "ref/interpreter.hpp"
#include "ref/onednn_compat.hpp"

#include <omp.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <sstream>
#include <unordered_map>

namespace eltjit::ref {
namespace {

using dnnl::algorithm;

constexpr float largest = std::numeric_limits<float>::max();

// An operator that oneDNN has. Its log is left out, for errors of some 50 ULP.
struct Counterpart {
  Op op;
  onednn::Algorithm algorithm;
  // Where the first operand is outside this range, oneDNN is off by over 10 ULP on some CPU.
  float lowest = -largest;
  float highest = largest;
};

constexpr std::array counterparts{
    Counterpart{Op::add, {algorithm::binary_add}},
    Counterpart{Op::sub, {algorithm::binary_sub}},
    Counterpart{Op::mul, {algorithm::binary_mul}},
    Counterpart{Op::div, {algorithm::binary_div}},
    Counterpart{Op::min, {algorithm::binary_min}},
    Counterpart{Op::max, {algorithm::binary_max}},
    Counterpart{Op::eq, {algorithm::binary_eq}},
    Counterpart{Op::ne, {algorithm::binary_ne}},
    Counterpart{Op::lt, {algorithm::binary_lt}},
    Counterpart{Op::le, {algorithm::binary_le}},
    Counterpart{Op::gt, {algorithm::binary_gt}},
    Counterpart{Op::ge, {algorithm::binary_ge}},
    Counterpart{Op::neg, {algorithm::eltwise_linear, -1}},
    Counterpart{Op::abs, {algorithm::eltwise_abs}},
    Counterpart{Op::sqrt, {algorithm::eltwise_sqrt}, 0},
    Counterpart{Op::round, {algorithm::eltwise_round}},
    Counterpart{Op::relu, {algorithm::eltwise_clip, 0, largest}},
    Counterpart{Op::tanh, {algorithm::eltwise_tanh}},
    Counterpart{Op::exp, {algorithm::eltwise_exp}, -8, 8},
    Counterpart{Op::sigmoid, {algorithm::eltwise_logistic}, -8},
    Counterpart{Op::silu, {algorithm::eltwise_swish, 1}, -8},
    Counterpart{Op::gelu, {algorithm::eltwise_gelu_erf}, -0.5F, 1e18F},
    Counterpart{Op::gelu_tanh, {algorithm::eltwise_gelu_tanh}, -0.5F, 1e9F},
    Counterpart{Op::softplus, {algorithm::eltwise_soft_relu, 1}, 0, 80},
};

// Keeps oneDNN on the calling thread. A batch is too small to share, and GNU OpenMP hangs in a forked child.
class OneThread {
 public:
  OneThread() { omp_set_num_threads(1); }
  ~OneThread() { omp_set_num_threads(before_); }
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;

 private:
  int before_ = omp_get_max_threads();
};

// One operator on one batch.
struct Step {
  Counterpart counterpart;
  bool is_binary = false;
  dnnl::primitive primitive;
  dnnl::memory::desc scratchpad;
  std::string implementation;
};

Step make_step(const Counterpart& counterpart, const dnnl::engine& engine, const dnnl::memory::desc& batch) {
  // With the library's own scratchpad, a primitive could not run on several threads at once.
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  const bool is_binary = core::operator_of(counterpart.op).arity == 2;
  const auto step = [&](const dnnl::primitive_desc& made) {
    return Step{counterpart, is_binary, dnnl::primitive(made), made.scratchpad_desc(), made.impl_info_str()};
  };
  if (!is_binary) return step(onednn::describe_eltwise(engine, attributes, counterpart.algorithm, batch));
  return step(
      onednn::describe<dnnl::binary>(engine, attributes, counterpart.algorithm.kind, batch, batch, batch));
}

// Outside plain arithmetic, oneDNN has its own rules for NaN, infinities, zeros and subnormals, so those
// results are made again.
void mend(const Counterpart& counterpart, const Operands& operands, std::span<float> results) {
  const Op op = counterpart.op;
  if (op == Op::add || op == Op::sub || op == Op::mul || op == Op::div) return;
  const float* x = operands[0];
  const float* y = operands[1];
  const auto is_trusted = [&](std::size_t i) {
    return std::isnormal(x[i]) && std::isnormal(y[i]) && x[i] >= counterpart.lowest &&
           x[i] <= counterpart.highest;
  };
  for (std::size_t end = 0; end < results.size(); ++end) {
    const std::size_t begin = end;
    while (end < results.size() && !is_trusted(end)) ++end;
    if (end > begin)
      calculate_all(op, {x + begin, y + begin, x + begin}, results.subspan(begin, end - begin));
  }
}

class OneDnn final : public Fallback {
 public:
  explicit OneDnn(const core::Problem& problem)
      : interpreter_(problem, longest_batch),
        batch_({interpreter_.batch()}, dnnl::memory::data_type::f32, dnnl::memory::format_tag::a) {
    for (const Counterpart& counterpart : counterparts) {
      const bool is_used =
          std::any_of(problem.nodes.begin(), problem.nodes.end(), [&](const core::Node& node) {
            return node.kind == core::Node::Kind::operation && node.op == counterpart.op;
          });
      if (is_used) steps_.emplace(counterpart.op, make_step(counterpart, engine_, batch_));
    }
  }

  void run(void* const* arguments) const override {
    const OneThread one_thread;
    interpreter_.run(arguments, core::reporting_bad_alloc([&] { return start_calculator(); }));
  }

  std::string explain() const override {
    std::ostringstream text;
    text << "oneDNN " << onednn_version() << " works on batches of " << interpreter_.batch() << " f32\n";
    for (const auto& [op, step] : steps_) {
      text << "  " << core::operator_of(op).name << ": " << step.implementation << '\n';
    }
    text << "  loads, stores, sums and any other operator: scalar code\n";
    return text.str();
  }

 private:
  using Arguments = std::unordered_map<int, dnnl::memory>;

  static constexpr std::int64_t longest_batch = 4096;

  Arguments arguments_of(const Step& step) const {
    Arguments arguments{{DNNL_ARG_SCRATCHPAD, {step.scratchpad, engine_}}};
    for (const int name : {DNNL_ARG_SRC_0, DNNL_ARG_SRC_1, DNNL_ARG_DST}) {
      if (step.is_binary || name != DNNL_ARG_SRC_1) arguments[name] = {batch_, engine_, nullptr};
    }
    return arguments;
  }

  // All that a run changes is the calculator's own.
  Calculator start_calculator() const try {
    std::map<Op, Arguments> arguments;
    for (const auto& [op, step] : steps_) arguments[op] = arguments_of(step);
    return [this, arguments = std::move(arguments), stream = dnnl::stream(engine_)](
               Op op, const Operands& operands, std::span<float> results) mutable {
      const auto step = steps_.find(op);
      if (step == steps_.end() || !execute(step->second, stream, arguments[op], operands, results)) {
        calculate_all(op, operands, results);
      }
    };
  } catch (const std::exception& error) {
    throw Error(Error::Code::out_of_memory, std::string("oneDNN could not start a run: ") + error.what());
  }

  // An output may be half written by now, so a failure must not end the run.
  static bool execute(const Step& step, dnnl::stream& stream, Arguments& arguments, const Operands& operands,
                      std::span<float> results) try {
    arguments[DNNL_ARG_SRC_0].set_data_handle(const_cast<float*>(operands[0]));
    if (step.is_binary) arguments[DNNL_ARG_SRC_1].set_data_handle(const_cast<float*>(operands[1]));
    arguments[DNNL_ARG_DST].set_data_handle(results.data());
    step.primitive.execute(stream, arguments);
    stream.wait();
    mend(step.counterpart, operands, results);
    return true;
  } catch (const std::exception&) {
    return false;
  }

  Interpreter interpreter_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  dnnl::memory::desc batch_;
  std::map<Op, Step> steps_;
};

}  // namespace

std::unique_ptr<Fallback> make_onednn(const core::Problem& problem) {
  const OneThread one_thread;
  try {
    return std::make_unique<OneDnn>(problem);
  } catch (const dnnl::error& error) {
    throw Error(Error::Code::unsupported, std::string("oneDNN failed: ") + error.what());
  }
}

std::string onednn_version() {
  const dnnl::version_t& version = *dnnl::version();
  return std::to_string(version.major) + '.' + std::to_string(version.minor) + '.' +
         std::to_string(version.patch);
}

}  // namespace eltjit::ref
