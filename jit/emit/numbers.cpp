#include "jit/emit/numbers.hpp"

#include <bit>

namespace eltjit::jit {
namespace {

using Quotients = std::map<UnknownNumber, std::int32_t>;

void emit_sum(Assembler& a, Size size, const Quotients& quotients) {
  a.mov(a.r11, size.constant_part());
  if (size.is_constant()) return;
  for (const Term& term : size.polynomial()->terms) {
    a.mov(a.rax, term.coefficient);
    for (const UnknownNumber number : term.factors()) {
      const int slot = (*size.polynomial()->unknowns)[number].slot;
      a.imul(a.rax, slot >= 0 ? a.qword[a.r10 + 8 * slot] : a.qword[a.rbp + quotients.at(number)]);
    }
    a.add(a.r11, a.rax);
  }
}

void emit_division(Assembler& a, std::uint64_t divisor) {
  if (divisor == 1) {
    a.xor_(a.eax, a.eax);
    a.test(a.r11, a.r11);
    return a.cmovs(a.r11, a.rax);
  }
  if (std::has_single_bit(divisor)) return a.shr(a.r11, std::countr_zero(divisor));
  a.push(a.rdx);
  a.mov(a.rax, a.r11);
  a.xor_(a.edx, a.edx);
  a.mov(a.r11, divisor);
  a.div(a.r11);
  a.mov(a.r11, a.rax);
  a.pop(a.rdx);
}

}  // namespace

void emit_size(Assembler& a, Size size) { emit_sum(a, size, {}); }

void Numbers::add_quotients_of(Size size) {
  if (size.is_constant()) return;
  for (const Term& term : size.polynomial()->terms) {
    for (const UnknownNumber number : term.factors()) {
      const Unknown& unknown = (*size.polynomial()->unknowns)[number];
      if (unknown.slot >= 0 || quotients_.contains(number)) continue;
      add_quotients_of(unknown.dividend);
      in_order_.push_back({unknown.dividend, unknown.divisor, quotients_[number] = new_word()});
    }
  }
}

std::int32_t Numbers::word_of(Size size) {
  const auto [entry, is_new] = known_.try_emplace({size.polynomial(), size.constant_part()});
  if (!is_new) return entry->second;
  add_quotients_of(size);
  if (!size.is_constant() && size.constant_part() == 0 && size.polynomial()->terms.size() == 1) {
    const Term& term = size.polynomial()->terms[0];
    if (term.coefficient == 1 && term.factors().size() == 1 && quotients_.contains(term.monomial[0]))
      return entry->second = quotients_[term.monomial[0]];
  }
  in_order_.push_back({size, 0, entry->second = new_word()});
  return entry->second;
}

void Numbers::emit() {
  for (const Entry& entry : in_order_) {
    emit_sum(a_, entry.size, quotients_);
    if (entry.divisor != 0) emit_division(a_, entry.divisor);
    a_.mov(a_.qword[a_.rbp + entry.word], a_.r11);
  }
}

}  // namespace eltjit::jit
