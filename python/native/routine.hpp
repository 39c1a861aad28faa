// A straight run of calls, made without a line of Python between them: all that a decorated function or a
// compiled graph does for one kind of input.
#pragma once

#include "python/native/bindings.hpp"

#include <span>
#include <tuple>

namespace eltjit::python {

class Routine {
 public:
  // An operand is the number of a slot, or the complement of the number of a constant.
  enum class Action : std::uint8_t {
    call,           // The first operand, on the others.
    call_by_names,  // The same, but the last operand is a tuple that names those just before it.
    make_tuple,
    make_list,
    expect,  // The routine does not suit its inputs, unless the two operands are the same.
  };
  // Its action, its operands, the slot for its result, and the slots that are no longer needed after it.
  using Step = std::tuple<Action, std::vector<int>, int, std::vector<int>>;

  // The first `checks` steps change nothing, and an error in one only means that the routine does not suit.
  Routine(std::vector<Step> steps, std::size_t checks, nb::list constants, int slots, int result);

  // The inputs fill the first slots. Gives null if the routine does not suit them. `held`, if given, is a
  // list that is emptied first, so that each input can be freed after its last use.
  nb::object run(std::span<PyObject* const> inputs, nb::handle held = {}) const;

  nb::object constants;

 private:
  std::vector<Step> steps_;
  std::size_t checks_;
  std::vector<PyObject*> constants_;
  std::size_t slots_;
  std::size_t most_operands_ = 0;
  int result_;
};

}  // namespace eltjit::python
