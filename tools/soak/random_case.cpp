#include "tools/soak/random_case.hpp"

#include "core/operators.hpp"
#include "core/problem.hpp"
#include "tools/soak/random_tensors.hpp"

#include <algorithm>
#include <limits>

namespace eltjit::soak {
namespace {

// Grows a graph in which nearly every value is used.
class Graph {
 public:
  Graph(Random& random, const std::vector<Value>& inputs) : random_(random), all_(inputs), unused_(inputs) {}

  void add_operation() {
    const Op op = random_.chance(55)
                      ? random_.one_of({Op::add, Op::add, Op::sub, Op::mul, Op::mul, Op::min, Op::max})
                      : random_.pick(core::operators()).op;
    std::vector<Value> operands{take()};
    while (std::ssize(operands) < core::operator_of(op).arity) {
      operands.push_back(unused_.empty() && random_.chance(35) ? Value(constant()) : take());
    }
    random_.shuffle(operands);
    // A graph that is NaN everywhere would show nothing.
    if ((op == Op::sqrt || op == Op::rsqrt || op == Op::log) && random_.chance(85))
      operands[0] = abs(operands[0]);
    keep(call(op, operands));
  }

  // Each member is needed again after the total of them all, so no order of evaluation frees its register.
  void add_crowd(int members) {
    std::vector<Value> crowd;
    Value total = take();
    for (int i = 0; i < members; ++i) {
      crowd.push_back(take() * (0.37F * static_cast<float>(i) - 5));
      total = random_.chance(80) ? total + crowd.back() : max(total, crowd.back());
    }
    random_.shuffle(crowd);
    for (const Value& member : crowd) total = total * 0.75F - member;
    keep(total);
  }

  // A value for one of the `remaining` outputs. The last takes in all that is still unused.
  Value result(int remaining) {
    if (random_.chance(1)) return constant();
    Value value = take();
    while (remaining == 1 && !unused_.empty() && random_.chance(97)) value += take();
    return value;
  }

 private:
  float constant() {
    using Limits = std::numeric_limits<float>;
    if (random_.chance(5))
      return random_.one_of({Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN(), 1e-40F});
    if (random_.chance(40)) return static_cast<float>(random_.between(-300, 300)) / 100;
    return random_.one_of({0.0F, -0.0F, 1.0F, -1.0F, 0.5F, 2.0F, 6.0F, 0.125F, 127.0F});
  }

  Value take() {
    if (unused_.empty() || random_.chance(10)) return random_.pick(all_);
    std::swap(unused_[random_.below(std::ssize(unused_))], unused_.back());
    Value value = unused_.back();
    unused_.pop_back();
    return value;
  }

  void keep(const Value& value) {
    all_.push_back(value);
    unused_.push_back(value);
  }

  Random& random_;
  std::vector<Value> all_;
  std::vector<Value> unused_;
};

// Mostly small, so that many are tried, and now and then large enough for threads.
std::int64_t pick_size(Random& random, const Scope& scope, int operations) {
  const int doublings = random.chance(97)   ? random.between(3, 11)
                        : random.chance(95) ? random.between(12, 15)
                                            : 19;
  return std::clamp<std::int64_t>((std::int64_t{2} << doublings) / (2 + operations / 8), 1,
                                  scope.most_elements);
}

void differentiate(Random& random, Case& made, const std::vector<int>& differentiable) {
  std::vector<int> chosen;
  for (const int input : differentiable) {
    const bool fits = made.inputs.size() + made.outputs.size() + chosen.size() < core::max_tensors;
    if (fits && random.chance(75)) chosen.push_back(input);
  }
  if (chosen.empty()) return;
  made.program = gradient(made.program, chosen);
  made.inputs.insert(made.inputs.end(), made.outputs.begin(), made.outputs.end());
  made.outputs.clear();
  for (const int input : chosen) made.outputs.push_back(made.inputs[input]);
}

}  // namespace

Case random_case(Random& random, const Scope& scope) {
  const int crowd = random.chance(scope.crowded_percent) ? random.between(14, 48) : 0;
  const bool has_many_tensors = random.chance(2);
  const int operations =
      random.chance(95) ? random.one_of({0, 1, 1, 1, 1, 2, 2, 3, 4, 6}) : random.between(7, 40);
  const int inputs =
      has_many_tensors ? random.between(6, 24) : random.between(1, std::min(operations + 1, 4));
  const int outputs = has_many_tensors ? random.between(1, 8) : random.one_of({1, 1, 1, 1, 1, 2, 2, 3});
  RandomTensors tensors(random, pick_size(random, scope, operations + 4 * (crowd + inputs + outputs - 2)));

  Case made;
  made.options.accuracy = random.chance(25) ? Accuracy::fast : Accuracy::accurate;
  made.options.ties = random.one_of({Ties::first, Ties::second, Ties::split});
  made.may_fall_back = tensors.has_clashing_blocks();

  std::vector<Value> values;
  std::vector<int> differentiable;
  const bool has_whole_input = random.chance(85);
  const int whole_input = has_whole_input ? random.below(inputs) : -1;
  for (int i = 0; i < inputs; ++i) {
    const bool overlaps = random.chance(2);
    const bool is_whole = i == whole_input || random.chance(40);
    const Desc& desc = made.inputs.emplace_back(overlaps   ? tensors.overlapping()
                                                : is_whole ? tensors.whole()
                                                           : tensors.partial());
    values.push_back(made.program.input(desc));
    if (!overlaps && core::size_of(desc.type()) > 1) differentiable.push_back(i);
  }

  Graph graph(random, values);
  for (int i = 0; i < operations; ++i) graph.add_operation();
  if (crowd > 0) graph.add_crowd(crowd);

  for (int remaining = outputs; remaining > 0; --remaining) {
    const Value value = graph.result(remaining);
    // Some tensor has to span the space.
    if (has_whole_input && random.chance(25)) {
      made.program.sum(made.outputs.emplace_back(tensors.partial()), value);
    } else {
      made.program.output(made.outputs.emplace_back(tensors.whole()), value);
    }
  }
  if (random.chance(15)) differentiate(random, made, differentiable);
  return made;
}

}  // namespace eltjit::soak
