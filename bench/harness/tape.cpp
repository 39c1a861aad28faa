#include "bench/harness/tape.hpp"

#include "bench/harness/geometry.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace eltjit::bench {
namespace {

using Kind = Tape::Step::Kind;

class Recorder {
 public:
  Recorder(const core::Problem& problem, std::string tag, bool staged)
      : problem_(problem), tag_(std::move(tag)), staged_(staged) {
    const core::Problem retagged = in_layout(problem, tag_);
    for (const core::Tensor& tensor : problem.tensors) {
      const Desc desc = desc_of(tensor, problem.rank);
      // Axes of extent 1 hide a layout, and oneDNN picks its kernels by the strides.
      const core::Tensor& alone = retagged.tensors[tape_.slots.size()];
      const Desc tagged(tensor.type, desc.dims(), tag_);
      const bool is_tagged = tagged.bytes() == desc.bytes() && same_addresses(tensor, alone, problem.rank);
      tape_.slots.push_back({is_tagged ? tagged : desc, static_cast<int>(tape_.slots.size())});
    }
  }

  bool record_forward() {
    if (!record_nodes(problem_.nodes)) return false;
    for (std::size_t argument = 0; argument < problem_.tensors.size(); ++argument) {
      const core::Tensor& tensor = problem_.tensors[argument];
      if (tensor.is_written()) store(slot_of_[tensor.value], static_cast<int>(argument));
    }
    return true;
  }

  bool record_backward(const Backward& backward) {
    const std::vector<core::Node>& nodes = backward.forward.nodes;
    saving_ = true;
    if (!record_nodes(nodes)) return false;
    saving_ = false;
    // A lone backward operator is given only its input, as eltjit's is.
    keeps_results_ = std::ranges::count(nodes, core::Node::Kind::operation, &core::Node::kind) > 1;

    for (const core::Node& node : nodes) {
      const auto is_wanted = [&](int operand) { return operand >= 0 && wanted_[operand]; };
      wanted_.push_back(node.kind == core::Node::Kind::input
                            ? std::ranges::count(backward.inputs, node.tensor()) > 0
                            : std::ranges::any_of(node.operands, is_wanted));
    }
    gradient_of_.assign(nodes.size(), -1);
    // The gradient of an output has that output's place among the arguments.
    int argument = 0;
    for (const core::Tensor& tensor : backward.forward.tensors) {
      if (tensor.is_written()) add_share(tensor.value, load(argument));
      ++argument;
    }
    for (int node = static_cast<int>(nodes.size()) - 1; node >= 0; --node) {
      const bool passes_on = nodes[node].operands[0] >= 0 && gradient_of_[node] >= 0;
      if (passes_on && !differentiate(nodes[node], node)) return false;
    }
    for (const int input : backward.inputs) {
      const auto node = std::ranges::find_if(nodes, [&](const core::Node& candidate) {
        return candidate.kind == core::Node::Kind::input && candidate.tensor() == input;
      });
      if (node == nodes.end() || gradient_of_[node - nodes.begin()] < 0) return false;
      store(gradient_of_[node - nodes.begin()], argument++);
    }
    return true;
  }

  Tape finish() {
    // A result that is only copied to an output of its own shape is written there at once.
    count_readers();
    for (Tape::Step& step : tape_.steps) {
      if (step.kind != Kind::copy || tape_.slots[step.z].argument < 0) continue;
      Tape::Slot& source = tape_.slots[step.x];
      const Tape::Slot& output = tape_.slots[step.z];
      const bool fits = source.desc == output.desc ||
                        (!staged_ && source.readers == 1 && source.desc.dims() == output.desc.dims());
      if (source.argument >= 0 || source.constant || !fits) continue;
      source = output;
      step.z = -1;
    }
    std::erase_if(tape_.steps, [](const Tape::Step& step) { return step.z < 0; });
    count_readers();
    return tape_;
  }

 private:
  void count_readers() {
    for (Tape::Slot& slot : tape_.slots) slot.readers = 0;
    for (const Tape::Step& step : tape_.steps) {
      for (const int slot : {step.x, step.y, step.forward}) {
        if (slot >= 0) ++tape_.slots[slot].readers;
      }
    }
  }

  const Dims& dims(int slot) const { return tape_.slots[slot].desc.dims(); }

  int emit(Tape::Step step, const Dims& result) {
    tape_.slots.push_back({Desc(DType::f32, result, tag_)});
    step.z = static_cast<int>(tape_.slots.size()) - 1;
    step.saved = saving_;
    tape_.steps.push_back(step);
    return step.z;
  }

  int binary(Op op, int x, int y) {
    core::Extents result{};
    std::ranges::transform(dims(x), dims(y), result.begin(), std::ranges::max);
    return emit({.kind = Kind::binary, .op = op, .x = x, .y = y}, dims_of(result, problem_.rank));
  }

  int constant(float value) {
    core::Extents ones{};
    ones.fill(1);
    tape_.slots.push_back({Desc(DType::f32, dims_of(ones, problem_.rank)), -1, value});
    return static_cast<int>(tape_.slots.size()) - 1;
  }

  int load(int argument) {
    const Dims own = dims(argument);
    const Desc& desc = tape_.slots[argument].desc;
    const bool is_full = own == dims_of(problem_.dims, problem_.rank);
    const bool differs = desc.type() != DType::f32 || (is_full && desc != Desc(DType::f32, own, tag_));
    return staged_ && differs ? emit({.x = argument}, own) : argument;
  }

  // Sums a slot down to the dims of another, if they are smaller.
  int reduce(int slot, int like) {
    const Dims result = dims(like);
    const bool fits = std::ranges::equal(dims(slot), result, std::less_equal<>());
    return fits ? slot : emit({.kind = Kind::sum, .x = slot}, result);
  }

  void store(int slot, int argument) {
    const int value = reduce(slot, argument);
    tape_.steps.push_back({.z = argument, .x = value});
  }

  bool record_nodes(const std::vector<core::Node>& nodes) {
    for (const core::Node& node : nodes) {
      const auto [x, y, third] = node.operands;
      const auto is_sum = [&](int operand) {
        return operand >= 0 && nodes[operand].kind == core::Node::Kind::reduction;
      };
      // What computes on after a reduction is for oneDNN's softmax and norms, which no tape finds.
      if (third >= 0 || node.type != DType::f32 || is_sum(x) || is_sum(y)) return false;
      if (node.kind == core::Node::Kind::reduction && node.reduction() == core::Reduction::sum) {
        // Its store sums it down.
        slot_of_.push_back(slot_of_[x]);
      } else if (node.kind == core::Node::Kind::input) {
        slot_of_.push_back(load(node.tensor()));
      } else if (node.kind == core::Node::Kind::constant) {
        slot_of_.push_back(constant(node.as_f32()));
      } else if (node.kind != core::Node::Kind::operation) {
        return false;
      } else if (y >= 0) {
        slot_of_.push_back(binary(node.op, slot_of_[x], slot_of_[y]));
      } else {
        slot_of_.push_back(
            emit({.kind = Kind::unary, .op = node.op, .x = slot_of_[x]}, Dims(dims(slot_of_[x]))));
      }
    }
    return true;
  }

  void add_share(int node, int share) {
    share = reduce(share, slot_of_[node]);
    gradient_of_[node] = gradient_of_[node] < 0 ? share : binary(Op::add, gradient_of_[node], share);
  }

  bool differentiate(const core::Node& node, int index) {
    const int dz = gradient_of_[index];
    const int x = node.operands[0];
    const int y = node.operands[1];
    if (y < 0) {
      if (!wanted_[x]) return true;
      if (node.kind == core::Node::Kind::reduction) {
        add_share(x, dz);
        return true;
      }
      add_share(
          x, emit({Kind::unary_backward, node.op, -1, slot_of_[x], dz, keeps_results_ ? slot_of_[index] : -1},
                  Dims(dims(dz))));
      return true;
    }
    for (const bool is_first : {false, true}) {
      const int operand = is_first ? x : y;
      if (!wanted_[operand]) continue;
      if (node.op == Op::add || (node.op == Op::sub && is_first)) {
        add_share(operand, dz);
      } else if (node.op == Op::sub) {
        add_share(operand, binary(Op::mul, reduce(dz, slot_of_[y]), constant(-1)));
      } else if (node.op == Op::mul || (node.op == Op::div && is_first)) {
        add_share(operand, binary(node.op, dz, slot_of_[is_first ? y : x]));
      } else {
        return false;
      }
    }
    return true;
  }

  const core::Problem& problem_;
  std::string tag_;
  bool staged_;
  bool saving_ = false;
  bool keeps_results_ = false;
  Tape tape_;
  // By node.
  std::vector<int> slot_of_;
  std::vector<int> gradient_of_;
  std::vector<bool> wanted_;
};

}  // namespace

std::optional<Tape> record(const core::Problem& problem, const std::optional<Backward>& backward,
                           const std::string& tag, bool staged) {
  Recorder recorder(problem, tag, staged);
  if (backward ? recorder.record_backward(*backward) : recorder.record_forward()) return recorder.finish();
  return std::nullopt;
}

TapeMemory::TapeMemory(const Tape& tape, const Arguments& arguments)
    : slots_(tape.slots), homes_(slots_.size()), arguments_(arguments), owned_(slots_.size()) {
  std::iota(homes_.begin(), homes_.end(), 0);
  std::vector<bool> saved(slots_.size());
  for (const Tape::Step& step : tape.steps) saved[step.z] = step.saved;
  for (auto step = tape.steps.rbegin(); step != tape.steps.rend(); ++step) {
    // oneDNN works in place on a first source, and on the incoming gradient.
    const int source = step->kind == Kind::unary_backward ? step->y : step->x;
    const Tape::Slot& slot = slots_[source];
    const bool dies = slot.argument < 0 && !slot.constant && slot.readers == 1 && !saved[source];
    if (dies && step->kind != Kind::copy && slot.desc == slots_[step->z].desc)
      homes_[source] = homes_[step->z];
  }
}

void* TapeMemory::operator[](int slot) {
  const Tape::Slot& home = slots_[homes_[slot]];
  if (home.argument >= 0) return arguments_[home.argument];
  std::shared_ptr<std::byte>& memory = owned_[homes_[slot]];
  if (!memory) memory = allocate(home.desc.bytes());
  if (home.constant) std::memcpy(memory.get(), &*home.constant, sizeof(float));
  return memory.get();
}

}  // namespace eltjit::bench
