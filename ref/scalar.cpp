#include "core/out_of_memory.hpp"
#include "ref/backends.hpp"
#include "ref/interpreter.hpp"

namespace eltjit::ref {
namespace {

class Scalar final : public Fallback {
 public:
  explicit Scalar(const core::Problem& problem) : scheduler_(problem) {}

  void run(void* const* arguments) const override {
    core::reporting_bad_alloc([&] {
      scheduler_.with_schedule(arguments,
                               [&](const Schedule& schedule) { Interpreter(schedule, arguments).run(); });
    });
  }

  std::string explain() const override {
    return "scalar code walks the logical indices, with functions and sums in a wider type\n";
  }

 private:
  Scheduler scheduler_;
};

}  // namespace

std::unique_ptr<Fallback> make_scalar(const core::Problem& problem) {
  return std::make_unique<Scalar>(problem);
}

}  // namespace eltjit::ref
