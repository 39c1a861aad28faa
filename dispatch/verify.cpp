#include "dispatch/verify.hpp"

#include "core/float_mode.hpp"
#include "core/out_of_memory.hpp"
#include "dispatch/execute.hpp"
#include "dispatch/report.hpp"
#include "dispatch/tolerance.hpp"

#include <cstdio>
#include <cstring>
#include <limits>
#include <memory>

namespace eltjit::dispatch {
namespace {

bool flushes_subnormals() {
  const volatile float tiny = std::numeric_limits<float>::denorm_min();
  const volatile float twice = tiny + tiny;
  return twice == 0;
}

// A run's arguments, with copies of the inputs that it may overwrite.
class Evidence {
 public:
  Evidence(const ref::Schedule& schedule, void* const* arguments) {
    const std::vector<core::Tensor>& tensors = schedule.problem.tensors;
    pointers_.assign(arguments, arguments + tensors.size());
    const auto address = [&](std::size_t i, std::int64_t byte) {
      return reinterpret_cast<std::intptr_t>(arguments[i]) + byte;
    };
    for (std::size_t in = 0; in < tensors.size(); ++in) {
      for (std::size_t out = 0; out < tensors.size() && tensors[in].role == core::Role::input; ++out) {
        if (!tensors[out].is_written() ||
            address(in, tensors[in].first_byte) >= address(out, tensors[out].end_byte()) ||
            address(out, tensors[out].first_byte) >= address(in, tensors[in].end_byte())) {
          continue;
        }
        pointers_[in] = copy(schedule, in, arguments[in]);
        break;
      }
    }
  }

  void* const* arguments() const { return pointers_.data(); }

 private:
  // The gaps of a view are neither read nor written, and so take no memory.
  void* copy(const ref::Schedule& schedule, std::size_t index, const void* data) {
    const core::Tensor& tensor = schedule.problem.tensors[index];
    const std::int64_t size = core::size_of(tensor.type);
    std::byte* kept = copies_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(tensor.bytes)).get();
    for (ref::Walk walk(ref::axes_by_stride(tensor, max_rank, tensor.dims), {}, tensor.dims);
         !walk.is_done();) {
      schedule.addressings[index].for_each_run(walk.next(), [&](ref::Run run, std::int64_t) {
        for (std::int64_t i = 0; i < run.length; ++i) {
          const std::int64_t byte = (run.offset + i * run.stride) * size;
          std::memcpy(kept + (byte - tensor.first_byte), static_cast<const std::byte*>(data) + byte, size);
        }
      });
    }
    return reinterpret_cast<void*>(reinterpret_cast<std::intptr_t>(kept) - tensor.first_byte);
  }

  std::vector<void*> pointers_;
  std::vector<std::unique_ptr<std::byte[]>> copies_;
};

}  // namespace

void run_and_verify(const detail::KernelState& state, void* const* arguments, const detail::Pool* pool) {
  const Leeway leeway = leeway_of(state.backend, flushes_subnormals());
  core::reporting_bad_alloc([&] {
    ref::Scheduler(state.problem).with_schedule(arguments, [&](const ref::Schedule& schedule) {
      const Evidence evidence(schedule, arguments);
      Judge judge(schedule, evidence.arguments(), leeway);
      run_checked(state, arguments, pool);
      const core::FloatMode mode;
      const std::string difference = judge.first_difference();
      if (difference.empty()) return;
      const std::string message = kernel_name(state) + ' ' + difference;
      std::fprintf(stderr, "eltjit: %s\n", message.c_str());  // A host may swallow the exception.
      throw Error(Error::Code::internal, message);
    });
  });
}

}  // namespace eltjit::dispatch
