#include "bench/harness/onednn_primitives.hpp"

#include "bench/harness/bound_primitive.hpp"
#include "ref/onednn_compat.hpp"

#include <eltjit/dnnl.hpp>

#include <map>
#include <set>

namespace eltjit::bench {
namespace {

namespace compat = ref::onednn;
using Kind = Tape::Step::Kind;
using Step = Tape::Step;
using dnnl::algorithm;

// These tables throw std::out_of_range for an operator that oneDNN lacks.
algorithm binary_algorithm(Op op) {
  static const std::map<Op, algorithm> table{
      {Op::add, algorithm::binary_add}, {Op::sub, algorithm::binary_sub}, {Op::mul, algorithm::binary_mul},
      {Op::div, algorithm::binary_div}, {Op::min, algorithm::binary_min}, {Op::max, algorithm::binary_max}};
  return table.at(op);
}

compat::Algorithm unary_algorithm(Op op) {
  static const std::map<Op, compat::Algorithm> table{
      {Op::tanh, {algorithm::eltwise_tanh}},
      {Op::neg, {algorithm::eltwise_linear, -1}},
      {Op::abs, {algorithm::eltwise_abs}},
      {Op::sqrt, {algorithm::eltwise_sqrt}},
      {Op::round, {algorithm::eltwise_round}},
      {Op::exp, {algorithm::eltwise_exp}},
      {Op::log, {algorithm::eltwise_log}},
      {Op::sigmoid, {algorithm::eltwise_logistic}},
      {Op::relu, {algorithm::eltwise_relu}},
      {Op::gelu, {algorithm::eltwise_gelu_erf}},
      {Op::gelu_tanh, {algorithm::eltwise_gelu_tanh}},
      {Op::silu, {algorithm::eltwise_swish, 1}},
      {Op::hardswish, {algorithm::eltwise_hardswish, 1.0F / 6, 0.5F}},
      {Op::mish, {algorithm::eltwise_mish}},
      {Op::softplus, {algorithm::eltwise_soft_relu, 1}}};
  return table.at(op);
}

// Derivatives that oneDNN gets more cheaply from the forward result.
std::optional<algorithm> from_result(Op op) {
  switch (op) {
    case Op::tanh: return algorithm::eltwise_tanh_use_dst_for_bwd;
    case Op::sigmoid: return algorithm::eltwise_logistic_use_dst_for_bwd;
    case Op::exp: return algorithm::eltwise_exp_use_dst_for_bwd;
    default: return std::nullopt;
  }
}

// Arithmetic with a constant, as alpha * x + beta.
std::optional<compat::Algorithm> as_linear(Op op, float constant) {
  switch (op) {
    case Op::add: return {{algorithm::eltwise_linear, 1, constant}};
    case Op::sub: return {{algorithm::eltwise_linear, 1, -constant}};
    case Op::mul: return {{algorithm::eltwise_linear, constant, 0}};
    case Op::div: return {{algorithm::eltwise_linear, 1 / constant, 0}};
    default: return std::nullopt;
  }
}

struct Call {
  dnnl::primitive_desc_base description;
  std::map<int, int> slots;  // By oneDNN's argument.
  bool saved = false;
};

// Turns steps into primitive descriptors.
class Lowering {
 public:
  Lowering(const Tape& tape, TapeMemory& memory, bool post_ops) : tape_(tape), memory_(memory) {
    for (const Step& step : tape.steps) {
      if (is_scaling(step)) {
        scalings_[step.z] = ordered(step);
      } else if (!post_ops || !extend_chain(step)) {
        start_chain(ordered(step));
      }
    }
    while (!chains_.empty()) finish_chain(chains_.begin()->first);
  }

  std::vector<Call> calls;

 private:
  using Chain = std::vector<Step>;

  const Desc& desc(int slot) const { return tape_.slots[slot].desc; }
  dnnl::memory::desc md(int slot) const { return to_dnnl(desc(slot)); }
  bool is_passing(int slot) const { return tape_.slots[slot].argument < 0 && tape_.slots[slot].readers == 1; }

  static bool commutes(const Step& step) {
    return step.kind == Kind::binary && step.op != Op::sub && step.op != Op::div;
  }

  // oneDNN broadcasts its second source best.
  Step ordered(Step step) const {
    if (commutes(step) && desc(step.x).dims() != desc(step.z).dims()) std::swap(step.x, step.y);
    return step;
  }

  // An integer input times a scalar, which the binary primitive that reads it takes as a scale.
  bool is_scaling(const Step& original) const {
    const Step step = ordered(original);
    if (step.kind != Kind::binary || step.op != Op::mul || !is_passing(step.z)) return false;
    const auto reads_it = [&](const Step& reader) {
      return reader.kind == Kind::binary && reader.op == Op::add &&
             (reader.x == step.z || reader.y == step.z);
    };
    return core::size_of(desc(step.x).type()) == 1 && desc(step.y).type() == DType::f32 &&
           desc(step.y).bytes() == sizeof(float) && tape_.slots[step.y].argument >= 0 &&
           std::ranges::any_of(tape_.steps, reads_it);
  }

  bool extend_chain(Step step) {
    const auto is_open = [&](int slot) {
      const auto chain = chains_.find(slot);
      return chain != chains_.end() && chain->second[0].kind == Kind::binary &&
             chain->second[0].saved == step.saved && desc(slot).dims() == desc(step.z).dims();
    };
    if (commutes(step) && !is_open(step.x)) std::swap(step.x, step.y);
    if ((step.kind != Kind::unary && step.kind != Kind::binary) || !is_open(step.x)) return false;
    if (scalings_.contains(step.y)) return false;
    finish_chain(step.y);
    Chain chain = std::move(chains_.extract(step.x).mapped());
    chain.push_back(step);
    keep(std::move(chain));
    return true;
  }

  void start_chain(const Step& step) {
    for (const int slot : {step.x, step.y, step.forward}) finish_chain(slot);
    keep({step});
  }

  void keep(Chain chain) {
    const int result = chain.back().z;
    chains_[result] = std::move(chain);
    if (!is_passing(result)) finish_chain(result);
  }

  void finish_chain(int result) {
    const auto entry = chains_.extract(result);
    if (entry.empty()) return;
    const Chain& chain = entry.mapped();
    calls.push_back(describe(chain));
    calls.back().saved = chain[0].saved;
  }

  // An eltwise primitive cannot change the type or the layout; a post-op can.
  std::optional<compat::Algorithm> as_eltwise(const Step& step) const {
    if (step.kind == Kind::unary) return unary_algorithm(step.op);
    const std::optional<float> constant = tape_.slots[step.y].constant;
    return constant ? as_linear(step.op, *constant) : std::nullopt;
  }

  Call describe(const Chain& chain) {
    const Step& step = chain[0];
    const std::map<int, int> in_and_out{{DNNL_ARG_SRC, step.x}, {DNNL_ARG_DST, step.z}};
    switch (step.kind) {
      case Kind::copy:
        return {dnnl::reorder::primitive_desc(engine(), md(step.x), engine(), md(step.z)), in_and_out};
      case Kind::sum:
        return {compat::describe<dnnl::reduction>(engine(), {}, algorithm::reduction_sum, md(step.x),
                                                  md(step.z), 0.0F, 0.0F),
                in_and_out};
      case Kind::unary_backward: return describe_backward(step);
      case Kind::unary:
      case Kind::binary: break;
    }
    const std::optional<compat::Algorithm> eltwise = as_eltwise(step);
    if (eltwise && chain.size() == 1 && desc(step.x) == desc(step.z)) {
      return {compat::describe_eltwise(engine(), {}, *eltwise, md(step.x)), in_and_out};
    }
    if (step.kind == Kind::unary) throw std::out_of_range("an eltwise has one descriptor");
    return describe_binary(chain);
  }

  Call describe_backward(const Step& step) const {
    if (desc(step.x) != desc(step.y) || desc(step.x) != desc(step.z)) {
      throw std::out_of_range("an eltwise has one descriptor");
    }
    const std::optional<algorithm> cheap = step.forward < 0 ? std::nullopt : from_result(step.op);
    return {compat::describe_eltwise_backward(
                engine(), cheap ? compat::Algorithm{*cheap} : unary_algorithm(step.op), md(step.x)),
            {{cheap ? DNNL_ARG_DST : DNNL_ARG_SRC, cheap ? step.forward : step.x},
             {DNNL_ARG_DIFF_DST, step.y},
             {DNNL_ARG_DIFF_SRC, step.z}}};
  }

  Call describe_binary(const Chain& chain) {
    std::map<int, int> slots{
        {DNNL_ARG_SRC_0, chain[0].x}, {DNNL_ARG_SRC_1, chain[0].y}, {DNNL_ARG_DST, chain.back().z}};
    dnnl::primitive_attr attributes;
    for (const int source : {DNNL_ARG_SRC_0, DNNL_ARG_SRC_1}) {
      const auto scaling = scalings_.find(slots[source]);
      if (scaling == scalings_.end()) continue;
      slots[source] = scaling->second.x;
#if DNNL_VERSION_MAJOR >= 3
      attributes.set_scales_mask(source, 0);
      slots[DNNL_ARG_ATTR_SCALES | source] = scaling->second.y;
#else
      attributes.set_scales(source, 0, {*static_cast<const float*>(memory_[scaling->second.y])});
#endif
    }
    dnnl::post_ops post_ops;
    for (const Step& step : std::span(chain).subspan(1)) {
      if (const std::optional<compat::Algorithm> eltwise = as_eltwise(step)) {
#if DNNL_VERSION_MAJOR >= 3
        post_ops.append_eltwise(eltwise->kind, eltwise->alpha, eltwise->beta);
#else
        post_ops.append_eltwise(1, eltwise->kind, eltwise->alpha, eltwise->beta);
#endif
      } else {
        slots[DNNL_ARG_ATTR_MULTIPLE_POST_OP(post_ops.len()) | DNNL_ARG_SRC_1] = step.y;
        post_ops.append_binary(binary_algorithm(step.op), md(step.y));
      }
    }
    attributes.set_post_ops(post_ops);
    return {compat::describe<dnnl::binary>(engine(), attributes, binary_algorithm(chain[0].op),
                                           md(slots[DNNL_ARG_SRC_0]), md(slots[DNNL_ARG_SRC_1]),
                                           md(slots[DNNL_ARG_DST])),
            slots};
  }

  const Tape& tape_;
  [[maybe_unused]] TapeMemory& memory_;
  std::map<int, Chain> chains_;   // Those that could still grow, by result.
  std::map<int, Step> scalings_;  // By result.
};

class Sequence {
 public:
  Sequence(const Tape& tape, const Arguments& arguments, bool post_ops)
      : tape_(tape), memory_(tape, arguments), calls_(Lowering(tape, memory_, post_ops).calls) {}

  const std::vector<Call>& calls() const { return calls_; }

  void prepare() {
    for (const Call& call : calls_) {
      BoundPrimitive bound(call.description);
      for (const auto& [argument, slot] : call.slots)
        bound.bind(argument, to_dnnl(tape_.slots[slot].desc), memory_[slot]);
      if (call.saved) {
        bound();
      } else {
        timed_.push_back(std::move(bound));
      }
    }
  }

  void run() const {
    for (const BoundPrimitive& bound : timed_) bound();
  }

 private:
  Tape tape_;
  TapeMemory memory_;
  std::vector<Call> calls_;
  std::vector<BoundPrimitive> timed_;
};

}  // namespace

std::optional<Primitives> make_primitives(const Tape& tape, const Arguments& arguments, bool post_ops) {
  std::shared_ptr<Sequence> sequence;
  try {
    sequence = std::make_shared<Sequence>(tape, arguments, post_ops);
  } catch (const std::exception&) {
    // From oneDNN, from to_dnnl or from the tables above: each means that oneDNN has no such primitive.
    return std::nullopt;
  }
  Primitives primitives{[sequence] { sequence->prepare(); }, [sequence] { sequence->run(); }, "", 0, 0};
  std::set<std::string> names;
  for (const Call& call : sequence->calls()) {
    if (call.saved) continue;
    const std::string name = call.description.impl_info_str();
    if (names.insert(name).second) primitives.implementations += (names.size() > 1 ? " + " : "") + name;
    ++primitives.count;
    primitives.without_jit += name.find("jit") == std::string::npos ? 1 : 0;
  }
  return primitives;
}

}  // namespace eltjit::bench
