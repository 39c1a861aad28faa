#include "jit/vector/code.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace eltjit::jit {
namespace {

std::size_t hash(const Instruction& instruction) {
  std::uint64_t mixed = static_cast<std::uint64_t>(instruction.primitive) << 24U ^ instruction.immediate ^
                        instruction.immediate >> 32U << 7U;
  mixed +=
      (static_cast<std::uint64_t>(instruction.offset) << 16U | instruction.pointer) * 0xD6E8FEB86659FD93U;
  for (const std::int32_t operand : instruction.operands) {
    mixed = (mixed + static_cast<std::uint32_t>(operand)) * 0x9E3779B97F4A7C15U;
  }
  return mixed >> 32U;
}

std::uint64_t low_bytes(std::uint64_t bits, int count) {
  return bits & ~std::uint64_t{0} >> (64 - 8 * count);
}

}  // namespace

VectorUnit::VectorUnit(const Target& target)
    : bytes(vector_bytes(target.isa)),
      registers(vector_registers(target.isa)),
      is_avx512(target.isa == Isa::avx512),
      has_bf16(is_avx512 && target.has_bf16),
      has_vbmi(is_avx512 && target.has_vbmi),
      may_flush_bf16(has_bf16 && target.may_flush_bf16) {}

Vec Vec::constant(double value) const {
  if (type == Type::f32) return bits(std::bit_cast<std::uint32_t>(static_cast<float>(value)));
  if (type == Type::f64) return bits(std::bit_cast<std::uint64_t>(value));
  return bits(static_cast<std::uint64_t>(static_cast<std::int64_t>(value)));
}

std::optional<std::uint64_t> Vec::known_bits() const {
  const Instruction& made = definition();
  const std::uint64_t lane = low_bytes(made.immediate, size_of(type));
  const std::uint64_t ones = low_bytes(~std::uint64_t{0}, size_of(type));
  const bool is_uniform = is_mask(type) ? made.immediate == 0 || ~made.immediate == 0
                                        : made.immediate == lane * (~std::uint64_t{0} / ones);
  return made.primitive == Primitive::constant && is_uniform ? std::optional(lane) : std::nullopt;
}

std::optional<double> Vec::known() const {
  const std::optional<std::uint64_t> lane = definition().is_constant() ? known_bits() : std::nullopt;
  if (!lane) return std::nullopt;
  switch (type) {
    case Type::f32: return std::bit_cast<float>(static_cast<std::uint32_t>(*lane));
    case Type::f64: return std::bit_cast<double>(*lane);
    case Type::s32: return static_cast<std::int32_t>(*lane);
    case Type::s64: return static_cast<double>(static_cast<std::int64_t>(*lane));
    default: return std::nullopt;
  }
}

Vec pair(Vec low, Vec high) {
  return low.code->append({Primitive::pair, {low.id, high.id, -1}, 0, low.type});
}

Vec VectorCode::append(const Instruction& instruction) {
  if (2 * instructions_.size() >= buckets_.size()) reserve(std::max<std::size_t>(16, 2 * buckets_.size()));
  const std::size_t mask = buckets_.size() - 1;
  std::size_t bucket = hash(instruction) & mask;
  for (; buckets_[bucket] >= 0; bucket = (bucket + 1) & mask) {
    if (instructions_[buckets_[bucket]] == instruction) return {this, buckets_[bucket], instruction.type};
  }
  buckets_[bucket] = static_cast<std::int32_t>(instructions_.size());
  instructions_.push_back(instruction);
  return {this, buckets_[bucket], instruction.type};
}

void VectorCode::reserve(std::size_t instructions) {
  if (2 * instructions <= buckets_.size()) return;
  buckets_.assign(std::bit_ceil(2 * instructions), -1);
  instructions_.reserve(buckets_.size() / 2);
  const std::size_t mask = buckets_.size() - 1;
  for (std::size_t id = 0; id < instructions_.size(); ++id) {
    std::size_t bucket = hash(instructions_[id]) & mask;
    while (buckets_[bucket] >= 0) bucket = (bucket + 1) & mask;
    buckets_[bucket] = static_cast<std::int32_t>(id);
  }
}

Vec VectorCode::constant(Type type, std::uint64_t bits) {
  bits = low_bytes(bits, size_of(type));
  for (int width = 8 * size_of(type); width < 64; width *= 2) bits |= bits << width;
  // Equal bits merge, whatever they are read as.
  const Type kept_as = unit_.is_opmask(type) ? Type::mask8 : Type::s64;
  return append({Primitive::constant, {-1, -1, -1}, bits, kept_as}).as(type);
}

Vec VectorCode::table(const Lanes& lanes, Type type) {
  const auto found = std::find(tables_.begin(), tables_.end(), lanes);
  const auto index = static_cast<std::uint64_t>(found - tables_.begin());
  if (found == tables_.end()) tables_.push_back(lanes);
  return append({Primitive::table, {-1, -1, -1}, index}).as(type);
}

Vec VectorCode::integers(Type type, std::span<const std::int64_t> values) {
  const std::size_t size = size_of(type);
  const std::size_t count = unit_.bytes / size;
  const auto from = [&](std::size_t first) {
    Lanes lanes{};
    for (std::size_t lane = 0; lane < count && first + lane < values.size(); ++lane) {
      std::memcpy(reinterpret_cast<char*>(lanes.data()) + lane * size, &values[first + lane], size);
    }
    return table(lanes, type);
  };
  const Vec low = from(0);
  return is_wide(type) ? pair(low, from(count)) : low;
}

Vec VectorCode::mask(Type type, std::uint64_t lanes) {
  if (unit_.is_avx512) {
    const auto opmask = [&](std::uint64_t bits) {
      return append({Primitive::constant, {-1, -1, -1}, bits, Type::mask8}).as(type);
    };
    const Vec low = opmask(lanes);
    return is_wide(type) ? pair(low, opmask(lanes >> 8U)) : low;
  }
  std::array<std::int64_t, 32> values{};
  for (std::size_t lane = 0; lane < values.size(); ++lane) values[lane] = (lanes >> lane & 1U) != 0 ? -1 : 0;
  return integers(type, values);
}

VectorCode::Lanes VectorCode::lanes_of(const Instruction& constant) const {
  if (constant.primitive == Primitive::table) return tables_[constant.immediate];
  std::array<std::uint64_t, 8> repeated{};
  repeated.fill(constant.immediate);
  return std::bit_cast<Lanes>(repeated);
}

}  // namespace eltjit::jit
