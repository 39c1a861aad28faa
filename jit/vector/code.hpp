// Straight-line code over typed vectors, in SSA form, for one target.
#pragma once

#include "jit/target.hpp"
#include "jit/vector/instruction.hpp"

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace eltjit::jit {

class VectorCode;

// What the code may count on.
struct VectorUnit {
  explicit VectorUnit(const Target& target);

  int bytes;
  int registers;
  bool is_avx512;
  bool has_bf16;
  bool has_vbmi;
  bool may_flush_bf16;

  // Whether such values have registers of their own. Any other mask is a vector of all ones or zero.
  bool is_opmask(Type type) const { return is_avx512 && is_mask(type); }
  // Whether one instruction moves lanes of so many bytes to anywhere in a vector.
  bool can_permute(int size) const { return size >= 4 || (size == 2 ? is_avx512 : has_vbmi); }
};

// A value of a VectorCode.
struct Vec {
  VectorCode* code = nullptr;
  std::int32_t id = -1;
  Type type = Type::f32;

  // Constants of the same code and type.
  Vec constant(double value) const;
  Vec bits(std::uint64_t pattern) const;
  // The same bits as another type, for nothing.
  Vec as(Type other) const { return {code, id, other}; }
  Vec as_integer() const { return as(integer_type(size_of(type))); }
  Vec as_float() const { return as(float_type(size_of(type))); }

  // Of a constant whose lanes are all alike.
  std::optional<std::uint64_t> known_bits() const;
  std::optional<double> known() const;

  // With lanes of 4 bytes, a value of 8 is wide: it takes two registers. Any other is both its own halves.
  bool is_wide() const;
  Vec half(int which) const;

  const Instruction& definition() const;
  // An operand of its definition, read as this type.
  Vec operand(int slot) const { return {code, definition().operands[slot], type}; }
  explicit operator bool() const { return code != nullptr; }
};

// The wide value that has these halves.
Vec pair(Vec low, Vec high);

class VectorCode {
 public:
  using Lanes = std::array<std::uint32_t, 16>;

  explicit VectorCode(const Target& target, int lane_bytes = 4) : unit_(target), lane_bytes_(lane_bytes) {}

  const VectorUnit& unit() const { return unit_; }
  // Every value has a vector's bytes over this many lanes. Smaller types lie in a register's low bytes.
  int lane_bytes() const { return lane_bytes_; }
  int lanes() const { return unit_.bytes / lane_bytes_; }
  // For what is appended from now on.
  void set_lane_bytes(int bytes) { lane_bytes_ = bytes; }
  bool is_wide(Type type) const { return size_of(type) > lane_bytes_; }

  // The target must have the instruction: see `emit` for any other. Equal instructions merge.
  Vec append(const Instruction& instruction);
  void reserve(std::size_t instructions);

  Vec constant(Type type, std::uint64_t bits);
  // Constants whose lanes differ: one register's bits; an integer for each lane, and zeros past the last; a
  // truth for each lane.
  Vec table(const Lanes& lanes, Type type = Type::s32);
  Vec integers(Type type, std::span<const std::int64_t> values);
  Vec mask(Type type, std::uint64_t lanes);

  const std::vector<Instruction>& instructions() const { return instructions_; }
  const std::vector<Lanes>& tables() const { return tables_; }
  // What a constant or a table holds.
  Lanes lanes_of(const Instruction& constant) const;

 private:
  VectorUnit unit_;
  int lane_bytes_;
  std::vector<Instruction> instructions_;
  std::vector<Lanes> tables_;
  std::vector<std::int32_t> buckets_;
};

inline Vec Vec::bits(std::uint64_t pattern) const { return code->constant(type, pattern); }
inline const Instruction& Vec::definition() const { return code->instructions()[id]; }
inline bool Vec::is_wide() const { return size_of(type) == 8 && definition().primitive == Primitive::pair; }
inline Vec Vec::half(int which) const { return is_wide() ? operand(which) : *this; }

}  // namespace eltjit::jit
