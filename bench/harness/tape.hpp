// A problem as a framework without fusion would run it: one operator at a time.
#pragma once

#include "bench/harness/buffers.hpp"

#include <optional>
#include <string>
#include <vector>

namespace eltjit::bench {

// Says that a problem is the gradient of another, so that rivals can use their own backward operators.
struct Backward {
  core::Problem forward;
  std::vector<int> inputs;
};

struct Tape {
  // A tensor that steps read or write.
  struct Slot {
    Desc desc;
    int argument = -1;  // Otherwise it is a temporary or a constant.
    std::optional<float> constant = std::nullopt;
    int readers = 0;
  };

  struct Step {
    enum class Kind : std::uint8_t {
      copy,            // z = x
      sum,             // z = x, summed down to z's dims
      unary,           // z = op(x)
      binary,          // z = op(x, y)
      unary_backward,  // z = op'(x) * y, where `forward` may hold op(x)
    };
    Kind kind = Kind::copy;
    Op op = Op::add;
    int z = -1;
    int x = -1;
    int y = -1;
    int forward = -1;
    bool saved = false;  // Of the forward pass, which keeps its result for the backward one: not timed.
  };

  std::vector<Slot> slots;
  std::vector<Step> steps;
};

// Temporaries are f32 in the layout `tag`. With `staged`, operators see only such tensors, and copies convert
// the others. Empty unless the problem is f32 operators of one or two operands, then sums, and its
// derivatives are known here.
std::optional<Tape> record(const core::Problem& problem, const std::optional<Backward>& backward,
                           const std::string& tag, bool staged);

// Memory for each slot, made on first use. A temporary lies in the result of its one reader where it can.
class TapeMemory {
 public:
  TapeMemory(const Tape& tape, const Arguments& arguments);
  void* operator[](int slot);

 private:
  std::vector<Tape::Slot> slots_;
  std::vector<int> homes_;
  Arguments arguments_;
  std::vector<std::shared_ptr<std::byte>> owned_;
};

}  // namespace eltjit::bench
