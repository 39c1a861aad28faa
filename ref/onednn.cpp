// The oneDNN backend: the scalar one, with the costly functions of f32 left to oneDNN's primitives. Its own
// conversions, and its reading of padding, do not keep the contract, and for arithmetic a call costs more
// than it saves.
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
// Starting oneDNN takes as long as libm does for some hundreds of points.
constexpr std::int64_t min_points = 2048;

// A function that oneDNN has, and does faster. Its log is left out for errors of some 50 ULP, and those that
// are one call of exp because libm is quicker than the way there and back.
struct Counterpart {
  Op op;
  onednn::Algorithm algorithm;
  // Outside this range, oneDNN is off by over 10 ULP on some CPU.
  float lowest = -largest;
  float highest = largest;

  // oneDNN has its own rules for NaN, infinities, zeros and subnormals.
  bool is_trusted_with(float x) const {
    return (x >= lowest) & (x <= highest) & (std::abs(x) >= std::numeric_limits<float>::min());
  }
};

constexpr std::array counterparts{
    Counterpart{Op::tanh, {algorithm::eltwise_tanh}},
    Counterpart{Op::gelu, {algorithm::eltwise_gelu_erf}, -0.5F, 1e18F},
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

// One function, in place on a batch.
struct Step {
  Counterpart counterpart;
  dnnl::primitive primitive;
  dnnl::memory::desc scratchpad;
  std::string implementation;
};

struct Primitives {
  explicit Primitives(const core::Problem& problem) {
    // With the library's own scratchpad, a primitive could not run on several threads at once.
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    for (const core::Node& node : problem.nodes) {
      const auto* counterpart = std::ranges::find(counterparts, node.op, &Counterpart::op);
      if (!may_serve(node) || counterpart == counterparts.end() || steps.contains(node.op)) continue;
      const auto made = onednn::describe_eltwise(engine, attributes, counterpart->algorithm, batch);
      steps.emplace(node.op,
                    Step{*counterpart, dnnl::primitive(made), made.scratchpad_desc(), made.impl_info_str()});
    }
  }

  static bool may_serve(const core::Node& node) {
    return node.kind == core::Node::Kind::operation && node.type == DType::f32;
  }

  dnnl::engine engine{dnnl::engine::kind::cpu, 0};
  dnnl::memory::desc batch{
      {Schedule::longest_batch}, dnnl::memory::data_type::f32, dnnl::memory::format_tag::a};
  std::map<Op, Step> steps;
};

class OneDnnInterpreter final : public Interpreter {
 public:
  OneDnnInterpreter(const Primitives& primitives, const Schedule& schedule, void* const* arguments) try
      : Interpreter(schedule, arguments), primitives_(primitives), stream_(primitives.engine) {
    const dnnl::memory batch(primitives.batch, primitives.engine, batch_.data());
    for (const auto& [op, step] : primitives.steps) {
      arguments_[op] = {{DNNL_ARG_SRC, batch},
                        {DNNL_ARG_DST, batch},
                        {DNNL_ARG_SCRATCHPAD, {step.scratchpad, primitives.engine}}};
    }
  } catch (const dnnl::error& error) {
    throw Error(Error::Code::out_of_memory, std::string("oneDNN could not start a run: ") + error.what());
  }

 private:
  void evaluate(int index) override {
    const core::Node& node = node_at(index);
    const auto step = primitives_.steps.find(node.op);
    if (!Primitives::may_serve(node) || step == primitives_.steps.end()) return Interpreter::evaluate(index);

    const Counterpart counterpart = step->second.counterpart;
    const std::span x(batch_of<const float>(node.operands[0]), count());
    const auto is_trusted = [=](float value) { return counterpart.is_trusted_with(value); };
    if (std::ranges::none_of(x, is_trusted)) return Interpreter::evaluate(index);
    std::ranges::copy(x, batch_.begin());
    if (!execute(step->second)) return Interpreter::evaluate(index);
    float* results = batch_of<float>(index);
    std::copy_n(batch_.begin(), x.size(), results);

    // The rest are gathered with no branch, which random data would defeat, and made again.
    float* rest = batch_.data();
    std::int64_t found = 0;
    for (int i = 0; i < std::ssize(x); ++i) {
      places_[found] = i;
      found += is_trusted(x[i]) ? 0 : 1;
    }
    for (std::int64_t k = 0; k < found; ++k) rest[k] = x[places_[k]];
    calculate_all(node.op, DType::f32, {rest, rest, rest}, rest, found);
    for (std::int64_t k = 0; k < found; ++k) results[places_[k]] = rest[k];
  }

  // An output may be half written by now, so a failure must not end the run.
  bool execute(const Step& step) try {
    step.primitive.execute(stream_, arguments_[step.counterpart.op]);
    stream_.wait();
    return true;
  } catch (const std::exception&) {
    return false;
  }

  const Primitives& primitives_;
  const OneThread one_thread_;
  dnnl::stream stream_;
  std::vector<float> batch_ = std::vector<float>(Schedule::longest_batch);
  std::vector<int> places_ = std::vector<int>(Schedule::longest_batch);
  std::map<Op, std::unordered_map<int, dnnl::memory>> arguments_;
};

class OneDnn final : public Fallback {
 public:
  explicit OneDnn(const core::Problem& problem) : scheduler_(problem), primitives_(problem) {}

  void run(void* const* arguments) const override {
    core::reporting_bad_alloc([&] {
      scheduler_.with_schedule(arguments, [&](const Schedule& schedule) {
        const bool pays =
            !primitives_.steps.empty() && count_on(~core::AxisSet{0}, schedule.problem) >= min_points;
        if (!pays) return Interpreter(schedule, arguments).run();
        OneDnnInterpreter(primitives_, schedule, arguments).run();
      });
    });
  }

  std::string explain() const override {
    std::ostringstream text;
    text << "oneDNN " << onednn_version() << " does the costly functions of f32 in batches, from "
         << min_points << " points up\n";
    for (const auto& [op, step] : primitives_.steps) {
      text << "  " << core::operator_of(op).name << ": " << step.implementation << '\n';
    }
    text << "  loads, stores, reductions and any other operator: scalar code\n";
    return text.str();
  }

 private:
  Scheduler scheduler_;
  Primitives primitives_;
};

}  // namespace

std::unique_ptr<Fallback> make_onednn(const core::Problem& problem) {
  // The host's own oneDNN takes the place of ours, and the same names mean other things in it.
  if (dnnl::version()->major != DNNL_VERSION_MAJOR) {
    throw Error(Error::Code::unsupported, "the process has oneDNN " + onednn_version() +
                                              ", but eltjit was built for version " +
                                              std::to_string(DNNL_VERSION_MAJOR));
  }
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
