#include "jit/emit/allocate.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <random>

namespace eltjit::jit {
namespace {

using Kind = Operand::Kind;

// Records what the allocator asks for, and then follows it with a token for each value that is computed.
class Recorder final : public Machine {
 public:
  Recorder(const Routine& routine, int registers)
      : code_(routine.code), tokens_(code_.instructions().size()) {
    spills = allocate_and_emit(routine, running_order(routine), registers, *this);
    for (const Event& event : events_) {
      EXPECT_TRUE(event.result < registers || event.result > first_opmask);
    }
  }

  // Loops make two trips, and each rare path is taken as `takes_path` says.
  void check(const std::function<bool()>& takes_path) {
    std::vector<std::pair<std::size_t, int>> loops;
    for (std::size_t at = 0; at < events_.size() && !testing::Test::HasFailure(); ++at) {
      const Event& event = events_[at];
      if (event.what == What::enter) loops.emplace_back(at, 2);
      if (event.what == What::leave)
        --loops.back().second > 0 ? void(at = loops.back().first) : loops.pop_back();
      if (event.what == What::copy) held_[{Kind::in_register, event.result}] = token_at(event.operands[0]);
      if (event.what == What::spill)
        held_[{Kind::spill_slot, event.operands[0].index}] = held_[{Kind::in_register, event.result}];
      if (event.what == What::encode) execute(event);
      if (event.what != What::begin_skip || takes_path()) continue;
      for (; events_[at].what != What::end_skip; ++at) {
        if (events_[at].what != What::encode) continue;
        const Instruction& skipped = code_.instructions()[events_[at].id];
        tokens_[events_[at].id] =
            skipped.primitive == Primitive::rare_select ? token_of(skipped.operands[2]) : -1;
      }
    }
  }

  // The primitives, and `load` for each copy from memory, between the first two events of these kinds.
  enum class What : std::uint8_t { enter, leave, begin_skip, end_skip, encode, copy, spill };
  std::vector<Primitive> between(What first, What last) const {
    std::vector<Primitive> found;
    for (auto event = std::ranges::find(events_, first, &Event::what); event->what != last; ++event) {
      if (event->what == What::encode) found.push_back(code_.instructions()[event->id].primitive);
      if (event->what == What::copy && event->operands[0].is_in_memory()) found.push_back(Primitive::load);
    }
    return found;
  }

  Spills spills;

 private:
  struct Event {
    What what;
    int result = -1;
    Operands operands{};
    std::int32_t id = -1;
  };

  int begin(const VectorCode& /*code*/, std::span<const std::int32_t> /*order*/) override { return 0; }
  void end() override {}
  void enter(const Scope& /*scope*/) override { events_.push_back({What::enter}); }
  void leave(const Scope& /*scope*/) override { events_.push_back({What::leave}); }
  void begin_skip(int /*mask*/, Type /*type*/) override { events_.push_back({What::begin_skip}); }
  void end_skip() override { events_.push_back({What::end_skip}); }
  void copy(int result, const Operand& source) override { events_.push_back({What::copy, result, {source}}); }
  void spill(const Operand& slot, int source) override { events_.push_back({What::spill, source, {slot}}); }
  void encode(const Instruction& instruction, int result, const Operands& operands) override {
    events_.push_back({What::encode, result, operands,
                       static_cast<std::int32_t>(&instruction - code_.instructions().data())});
  }

  // A constant and a load are known by where they come from, and any other value by when it was computed.
  std::int64_t token_of(std::int32_t id) const {
    const Instruction& made = code_.instructions()[id];
    if (made.is_constant()) return token_at({Kind::constant, id});
    return made.primitive == Primitive::load ? token_at({Kind::tensor, made.pointer, made.offset})
                                             : tokens_[id];
  }

  std::int64_t token_at(const Operand& operand) const {
    if (operand.kind == Kind::constant) return -2 - 2 * std::int64_t{operand.index};
    if (operand.kind == Kind::tensor) return -3 - 2 * (operand.offset * 64 + operand.index);
    const auto found = held_.find({operand.kind, operand.index});
    return found == held_.end() ? 0 : found->second;
  }

  void execute(const Event& event) {
    const Instruction& instruction = code_.instructions()[event.id];
    const Form form = form_of(instruction);
    std::vector<std::int64_t> wanted;
    std::vector<std::int64_t> given;
    bool overwrites = false;
    for (int slot = 0; slot < (instruction.bytes != 0 ? 2 : 3) && instruction.operands[slot] >= 0; ++slot) {
      const Operand& operand = event.operands[slot];
      wanted.push_back(token_of(instruction.operands[slot]));
      given.push_back(token_at(operand));
      EXPECT_TRUE(!operand.is_in_memory() || slot == form.memory_operand || form.is_fused());
      overwrites |= slot < form.overwritable && !operand.is_in_memory() && operand.index == event.result;
    }
    if (form.commutes && given != wanted) std::swap(given[0], given[1]);
    EXPECT_EQ(given, wanted) << "instruction " << event.id << ", primitive "
                             << static_cast<int>(instruction.primitive);
    EXPECT_EQ(overwrites, form.overwritable > 0);
    if (event.result < 0) return;
    EXPECT_EQ(event.result > first_opmask, code_.unit().is_opmask(instruction.type));
    tokens_[event.id] = ++computed_;
    held_[{Kind::in_register, event.result}] = token_of(event.id);
  }

  const VectorCode& code_;
  std::vector<Event> events_;
  std::vector<std::int64_t> tokens_;
  std::map<std::pair<Kind, int>, std::int64_t> held_;
  std::int64_t computed_ = 0;
};

// Tensor 0 moves with every loop, and tensor 1 with none.
class Builder : public RoutineBuilder {
 public:
  explicit Builder(Isa isa) : RoutineBuilder({isa}, true) {}

  void enter_loop() { enter({Scope::Kind::counted, 2}, only(0) | only(2)); }
  Vec load(int tensor) { return read(Primitive::load, Type::f32, tensor, offset_ += 64, vector_bytes()); }
  void store(Vec value) { write(Primitive::store, 2, offset_ += 64, vector_bytes(), value); }

 private:
  std::int64_t offset_ = 0;
};

class RandomRoutine {
 public:
  RandomRoutine(Isa isa, unsigned seed) : builder_(isa), random_(seed), values_{builder_.load(1)} {
    masks_.push_back(compare(values_[0], Compare::eq, values_[0]));
  }

  Routine make() {
    add_code(0);
    return builder_.finish();
  }

 private:
  Vec any(const std::vector<Vec>& from) { return from[random_() % from.size()]; }

  Vec operation(Vec x) {
    const Vec y = any(values_);
    const Vec z = any(values_);
    switch (random_() % 7) {
      case 0: return x + y;
      case 1: return x - x.constant(random_() % 20);
      case 2: return fma(x, y, z);
      case 3: return select(any(masks_), x, y);
      case 4: return select(any(masks_), x * y, x);
      case 5: return (x & y) ^ z;
      default: return x / builder_.load(static_cast<int>(random_() % 2));
    }
  }

  Vec rare_path() {
    const RarePath path(any(masks_));
    std::vector<Vec> parts{path.use(any(values_))};
    for (unsigned count = random_() % 12; count > 0; --count) parts.push_back(operation(any(parts)));
    Vec slow = parts[0];
    for (const Vec part : parts) slow = slow - part;
    return path.select(slow, any(values_));
  }

  void add_code(int depth) {
    const std::size_t values = values_.size();
    const std::size_t masks = masks_.size();
    for (unsigned count = random_() % 80; count > 0; --count) {
      const unsigned choice = random_() % 40;
      const Vec x = any(values_);
      if (choice == 0 && depth < 2) {
        builder_.enter_loop();
        add_code(depth + 1);
        builder_.leave();
        builder_.advance();
      } else if (choice < 8) {
        builder_.store(x);
      } else if (choice < 14) {
        masks_.push_back(choice < 12 ? compare(x, Compare::lt, any(values_)) : any(masks_) & masks_.back());
      } else {
        values_.push_back(choice < 16 ? rare_path() : choice < 20 ? builder_.load(0) : operation(x));
      }
    }
    values_.resize(values);
    masks_.resize(masks);
  }

  Builder builder_;
  std::mt19937 random_;
  std::vector<Vec> values_;
  std::vector<Vec> masks_;
};

TEST(Allocator, EveryInstructionFindsItsOperands) {
  int spilled = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const Routine routine = RandomRoutine(seed % 2 == 0 ? Isa::avx2 : Isa::avx512, seed).make();
    Recorder machine(routine, 5 + static_cast<int>(seed % 12));
    std::mt19937 random(seed);
    machine.check([&] { return random() % 2 == 0; });
    ASSERT_FALSE(HasFailure());
    spilled += machine.spills.values;
  }
  EXPECT_GT(spilled, 1000);
}

TEST(Allocator, ALoopKeepsItsInvariantsInRegistersAndFoldsItsLoads) {
  Builder builder(Isa::avx512);
  builder.enter_loop();
  const Vec scale = builder.load(1);
  const Vec product = builder.load(0) * scale;
  builder.store(select(compare(scale, Compare::gt, scale.constant(0)), scale.constant(1), product));
  builder.leave();
  const Routine routine = builder.finish();
  const Recorder machine(routine, 32);
  EXPECT_EQ(machine.between(Recorder::What::enter, Recorder::What::leave),
            (std::vector{Primitive::mul, Primitive::select, Primitive::store}));
  EXPECT_EQ(machine.spills.slots, 0);
}

TEST(Allocator, OnlyWhatARarePathAloneNeedsIsSkipped) {
  Builder builder(Isa::avx2);
  const Vec x = builder.load(0);
  const RarePath path(compare(x, Compare::unordered, x));
  const Vec shared = x * x;
  const Vec slow = sqrt(path.use(x)) / shared;
  builder.store(path.select(slow, shared + x));
  const Routine routine = builder.finish();
  EXPECT_EQ(Recorder(routine, 16).between(Recorder::What::begin_skip, Recorder::What::end_skip),
            (std::vector{Primitive::rare_use, Primitive::sqrt, Primitive::div, Primitive::rare_select}));
}

}  // namespace
}  // namespace eltjit::jit
