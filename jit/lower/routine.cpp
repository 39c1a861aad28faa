#include "jit/lower/routine.hpp"

#include <algorithm>

#include "jit/limits.hpp"

namespace eltjit::jit {

RoutineBuilder::RoutineBuilder(const Target& target, bool hoists, TensorSet steady)
    : routine_{VectorCode(target)}, hoists_(hoists), steady_(steady) {
  routine_.code.reserve(128);
  routine_.scopes.reserve(4);
  open_.reserve(8);
  enter({}, ~TensorSet{0});
}

void RoutineBuilder::enter(const Scope& scope, TensorSet moved) {
  const auto number = static_cast<int>(routine_.scopes.size());
  routine_.scopes.emplace_back(scope).parent = open_.empty() ? -1 : open_.back().scope;
  if (!open_.empty()) advance();
  const std::int32_t before = now_;
  now_ = routine_.code.append({Primitive::enter, {-1, -1, -1}, static_cast<std::uint32_t>(number)}).id;
  open_.push_back({number, before, now_, moved});
}

void RoutineBuilder::leave() {
  const Open closed = open_.back();
  open_.pop_back();
  routine_.code.append({Primitive::leave, {-1, -1, closed.marker}, static_cast<std::uint32_t>(closed.scope)});
  Scope& scope = routine_.scopes[closed.scope];
  if (scope.parent < 0) {
    routine_.tensors = closed.touched;
    return;
  }
  for_each_member(scope.strides.non_zero() & ~closed.touched,
                  [&](int tensor) { scope.strides.set(tensor, 0); });
  open_.back().touched |= closed.touched;
  int& height = routine_.scopes[scope.parent].height;
  height = std::max(height, scope.height + 1);
}

void RoutineBuilder::advance() {
  const auto unique = static_cast<std::uint32_t>(routine_.code.instructions().size());
  now_ = routine_.code.append({Primitive::moment, {-1, -1, open_.back().marker}, unique}).id;
}

void RoutineBuilder::begin_nest(TensorSet buffers) {
  advance();
  nest_began_ = now_;
  buffers_ = buffers;
}

void RoutineBuilder::begin_tile(TensorSet written) {
  advance();
  written_ = written;
}

Vec RoutineBuilder::variable(Vec initial) {
  const auto half = [&](int which) {
    const std::uint64_t unique = routine_.code.instructions().size();
    return routine_.code.append(
        {Primitive::variable, {initial.half(which).id, -1, now_}, unique, initial.type});
  };
  const Vec low = half(0);
  return routine_.code.is_wide(initial.type) ? pair(low, half(1)) : low;
}

Vec RoutineBuilder::current(Vec variable) {
  const auto half = [&](int which) {
    return routine_.code.append({Primitive::current, {variable.half(which).id, -1, now_}, 0, variable.type});
  };
  const Vec low = half(0);
  return variable.is_wide() ? pair(low, half(1)) : low;
}

void RoutineBuilder::assign(Vec variable, Vec value) {
  for (int half = 0; half < (variable.is_wide() ? 2 : 1); ++half)
    routine_.code.append(
        {Primitive::assign, {variable.half(half).id, value.half(half).id, now_}, 0, variable.type});
}

int RoutineBuilder::number_of(const Pointer& pointer) {
  if (pointer.tensor >= 0 && pointer.displacement == 0 && pointer.lane < 0) return pointer.tensor;
  constexpr int max_pointers = 8192;  // Each is found by a search of the others.
  std::vector<Pointer>& known = routine_.further_pointers;
  const auto index = std::ranges::find(known, pointer) - known.begin();
  if (index == max_pointers) throw DoesNotFit{};
  if (index == std::ssize(known)) known.push_back(pointer);
  return max_pass_tensors + static_cast<int>(index);
}

Vec RoutineBuilder::broadcast(Size number, Type type) {
  const auto half = [&] {
    return read(Primitive::broadcast, type, number_of({Pointer::to_number, number}), 0, size_of(type));
  };
  return routine_.code.is_wide(type) ? pair(half(), half()) : half();
}

std::int32_t RoutineBuilder::earliest_read_of(int tensor) const {
  if (!hoists_ || (tensor >= 0 && contains(written_, tensor))) return now_;
  if (tensor == Pointer::to_number) return nest_began_;
  const auto moves = [&](const Open& it) { return contains(it.moved, tensor); };
  const std::int32_t entered = std::find_if(open_.rbegin(), open_.rend(), moves)->marker;
  return contains(buffers_, tensor) ? std::max(entered, nest_began_) : entered;
}

std::int32_t RoutineBuilder::steered(int pointer, std::int32_t moment) {
  const Pointer at = routine_.pointer(pointer);
  if (at.lane < 0) return moment;
  const Vec half = offsets_.half(at.lane * at.offset_bytes / vector_bytes());
  return routine_.code.append({Primitive::park, {half.id, -1, moment}, 0, Type::s32}).id;
}

Vec RoutineBuilder::read(Primitive primitive, Type type, int pointer, std::int64_t offset, int bytes,
                         Vec operand, int position) {
  const int tensor = routine_.pointer(pointer).tensor;
  if (tensor >= 0) open_.back().touched |= only(tensor);
  const bool is_steady = primitive == Primitive::load && bytes == vector_bytes() && tensor >= 0 &&
                         contains(steady_, tensor) && routine_.pointer(pointer).lane < 0;
  return routine_.code.append({primitive,
                               {operand.id, -1, steered(pointer, earliest_read_of(tensor))},
                               static_cast<std::uint32_t>(position),
                               type,
                               type,
                               static_cast<std::uint16_t>(pointer),
                               static_cast<std::uint8_t>(bytes),
                               offset,
                               is_steady});
}

void RoutineBuilder::write(Primitive primitive, int pointer, std::int64_t offset, int bytes, Vec value,
                           int position, Vec mask) {
  open_.back().touched |= only(routine_.pointer(pointer).tensor);
  routine_.code.append({primitive,
                        {value.id, mask.id, steered(pointer, now_)},
                        static_cast<std::uint32_t>(position),
                        value.type,
                        value.type,
                        static_cast<std::uint16_t>(pointer),
                        static_cast<std::uint8_t>(bytes),
                        offset});
}

Routine RoutineBuilder::finish() {
  leave();
  return std::move(routine_);
}

std::vector<std::int32_t> running_order(const Routine& routine) {
  const std::vector<Instruction>& code = routine.code.instructions();
  const auto count = static_cast<std::int32_t>(code.size());
  struct Link {
    std::int32_t scope = 0;
    std::int32_t next = -1;
    bool is_needed = false;
  };
  std::vector<Link> links(code.size());
  for (std::int32_t id = count; id-- > 0;) {
    const Instruction& instruction = code[id];
    links[id].is_needed |= is_write(instruction.primitive) || instruction.primitive == Primitive::leave;
    for (const std::int32_t operand : instruction.operands) {
      if (operand >= 0) links[operand].is_needed |= links[id].is_needed;
    }
  }

  // Each scope is a list. It joins its parent's when it is left, so after all that was hoisted from it.
  std::vector<std::int32_t> last(routine.scopes.size());
  for (std::int32_t id = 0; id < count; ++id) {
    const Instruction& instruction = code[id];
    std::int32_t& scope = links[id].scope;
    if (instruction.primitive == Primitive::enter) {
      scope = static_cast<std::int32_t>(instruction.immediate);
      last[scope] = id;
      continue;
    }
    for (const std::int32_t operand : instruction.operands) {
      if (operand >= 0) scope = std::max(scope, links[operand].scope);
    }
    if (!links[id].is_needed || instruction.is_constant() || instruction.primitive == Primitive::moment)
      continue;
    last[scope] = links[last[scope]].next = id;
    if (instruction.primitive == Primitive::leave && scope > 0) {
      std::int32_t& before = last[routine.scopes[scope].parent];
      links[before].next = instruction.operands[2];
      before = id;
    }
  }

  std::vector<std::int32_t> order;
  order.reserve(code.size());
  for (std::int32_t id = links[0].next; links[id].next >= 0; id = links[id].next) order.push_back(id);
  return order;
}

}  // namespace eltjit::jit
