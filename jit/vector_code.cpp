#include "jit/vector_code.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

std::size_t hash(const Instruction& instruction) {
  std::uint64_t mixed = static_cast<std::uint64_t>(instruction.primitive) << 32U | instruction.immediate;
  mixed += (static_cast<std::uint64_t>(instruction.offset) << 8U | instruction.tensor) * 0xD6E8FEB86659FD93U;
  for (const std::int32_t operand : instruction.operands) {
    mixed = (mixed + static_cast<std::uint32_t>(operand)) * 0x9E3779B97F4A7C15U;
  }
  return mixed >> 32U;
}

}  // namespace

Vec VectorCode::append(const Instruction& instruction) {
  if (2 * instructions_.size() >= buckets_.size()) reserve(std::max<std::size_t>(16, 2 * buckets_.size()));
  const std::size_t mask = buckets_.size() - 1;
  std::size_t bucket = hash(instruction) & mask;
  for (; buckets_[bucket] >= 0; bucket = (bucket + 1) & mask) {
    if (instructions_[buckets_[bucket]] == instruction) return {this, buckets_[bucket]};
  }
  buckets_[bucket] = static_cast<std::int32_t>(instructions_.size());
  instructions_.push_back(instruction);
  return {this, buckets_[bucket]};
}

Vec VectorCode::table(const Lanes& lanes) {
  const auto found = std::find(tables_.begin(), tables_.end(), lanes);
  const auto index = static_cast<std::uint32_t>(found - tables_.begin());
  if (found == tables_.end()) tables_.push_back(lanes);
  return append({Primitive::table, {-1, -1, -1}, index});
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

}  // namespace eltjit::jit
