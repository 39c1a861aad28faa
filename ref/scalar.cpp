#include "ref/backends.hpp"
#include "ref/interpreter.hpp"

namespace eltjit::ref {
namespace {

class Scalar final : public Fallback {
 public:
  explicit Scalar(const core::Problem& problem) : interpreter_(problem, longest_batch) {}

  void run(void* const* arguments) const override { interpreter_.run(arguments, calculate_all); }

  std::string explain() const override {
    return "scalar code walks the logical indices, with functions and sums in double\n";
  }

 private:
  static constexpr std::int64_t longest_batch = 256;

  Interpreter interpreter_;
};

}  // namespace

std::unique_ptr<Fallback> make_scalar(const core::Problem& problem) {
  return std::make_unique<Scalar>(problem);
}

}  // namespace eltjit::ref
