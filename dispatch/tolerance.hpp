// Whether a kernel's results are among those that the contract allows.
#pragma once

#include "ref/interpreter.hpp"
#include "ref/range.hpp"

#include <map>
#include <span>
#include <string>
#include <vector>

namespace eltjit::dispatch {

// What frees a kernel further than its problem does.
struct Leeway {
  bool flushes = false;   // Subnormal operands and results may count as zeros.
  double least_ulps = 0;  // The error of any function may be this large.
  // If set, the functions that must have the very bits that `evaluate` gives, unless an operand is in doubt.
  bool (*has_known_bits)(Op) = nullptr;
};

Leeway leeway_of(Backend backend, bool flushes);

// The scalar backend, which compares where it would write. No fixed tolerance suits every program:
// tanh(x) - x magnifies an error, and floor(exp(x)) makes it a step. So each value that is in doubt carries
// the range of all that it may be.
class Judge : public ref::Interpreter {
 public:
  // `arguments` has the inputs as they were before the kernel ran, and the outputs as it left them.
  Judge(const ref::Schedule& schedule, void* const* arguments, const Leeway& leeway);

  // Such as "wrote 3 to argument 1 at [1, 1], but ..."; empty if all is well. Call it once.
  std::string first_difference();

 protected:
  void evaluate(int index) override;
  // What a store of one of `values` may leave in a tensor.
  virtual ref::Range stored(DType type, const ref::Range& values) const;
  bool is_in_doubt(int node) const { return !ranges_[node].empty(); }
  // Whether an element that no point of a scatter names may hold these bytes. Only the caller knows.
  virtual bool is_untouched(std::span<const std::byte> /*element*/) const { return true; }

 private:
  // Of a reduction that is in doubt.
  struct Totals {
    ref::RangeTotal under_way;
    std::vector<ref::Range> table;
  };

  // All that an element of a scatter may have got.
  struct Shares {
    ref::Wide low = 0;
    ref::Wide high = 0;
    double magnitude = 0;  // Infinite if it may be anything.
    std::int64_t count = 0;
  };

  void scatter(int share, int tensor) override;
  void write_scatter(int tensor) override;
  ref::Range allowed_in_scatter(int tensor, const Shares& shares, ref::Wide expected) const;
  ref::Range term_at(int reduction, std::int64_t place) const;
  void accumulate(int index, std::int64_t first, std::int64_t count) override;
  void finish(int index, std::int64_t entry) override;
  void scan(int index) override;
  void write(int index) override;
  void write_padding(const ref::Padding& padding, const ref::Row& row) override;

  ref::RangeTotal empty_ranges(int index) const;
  ref::Wide slack_of(const core::Node& node) const;
  bool raises_doubt(const core::Node& node) const;
  bool may_flush_a_store(DType type) const;
  std::vector<core::ErrorBound> bounds_of(const core::Node& node) const;
  ref::Wide value_at(int node, std::int64_t place) const;
  ref::Range range_at(int node, std::int64_t place) const;
  ref::Range range_from_operands(int index, std::int64_t place,
                                 std::span<const core::ErrorBound> bounds) const;
  ref::Wide written_at(int tensor, std::int64_t offset) const;
  void report(int tensor, const core::Extents& index, ref::Wide actual, ref::Wide expected,
              const ref::Range& allowed);

  void* const* arguments_;
  Leeway leeway_;
  std::vector<std::vector<ref::Range>> ranges_;  // A batch for each node that is in doubt.
  std::map<int, Totals> totals_;
  std::map<int, std::vector<Shares>> scatters_;  // By tensor. It loses one whose indices are in doubt.
  std::vector<std::byte> expected_;              // A batch, as the scalar backend would store it.
  std::string difference_;
};

}  // namespace eltjit::dispatch
