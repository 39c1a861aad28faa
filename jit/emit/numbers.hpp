// Words of a routine's frame, and the sizes that its prologue works out from the run-time extents.
#pragma once

#include "jit/emit/assembler.hpp"
#include "jit/size.hpp"

#include <map>
#include <vector>

namespace eltjit::jit {

// Into r11, from the extents that r10 points to. Changes rax. `size` has no quotient in it.
void emit_size(Assembler& a, Size size);

class Numbers {
 public:
  // Words lie below the frame pointer, after room for the registers that a routine may save.
  static constexpr int saved_bytes = 40;

  explicit Numbers(Assembler& assembler) : a_(assembler) {}

  // These return a word's offset from the frame pointer.
  std::int32_t new_word() { return -saved_bytes - 8 * ++words_; }
  std::int32_t word_of(Size size);

  int words() const { return words_; }
  bool needs_extents() const { return !in_order_.empty(); }
  // Fills the words of all sizes so far, from the extents that r10 points to. Changes rax and r11.
  void emit();

 private:
  struct Entry {
    Size size;
    std::int64_t divisor;  // Of a quotient, and else 0.
    std::int32_t word;
  };

  void add_quotients_of(Size size);

  Assembler& a_;
  int words_ = 0;
  std::vector<Entry> in_order_;  // Each after the quotients that it needs.
  std::map<std::pair<const Polynomial*, std::int64_t>, std::int32_t> known_;
  std::map<UnknownNumber, std::int32_t> quotients_;  // By the number of the unknown.
};

}  // namespace eltjit::jit
