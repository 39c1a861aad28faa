// A plan in words.
#include "jit/plan/plan.hpp"

#include <sstream>

namespace eltjit::jit {
namespace {

std::string name_of(int tensor) {
  if (tensor < core::max_tensors) return 't' + std::to_string(tensor);
  return tensor == staged_tensor ? "staged" : "sums";
}

std::string names_of(TensorSet tensors) {
  std::string names;
  for_each_member(tensors, [&](int tensor) { names.append(" ").append(name_of(tensor)); });
  return names;
}

void print(std::ostream& out, const Loop& loop, TensorSet tensors, std::string& indent) {
  out << indent << "loop " << loop.extent;
  if (loop.step > 1) out << ", unrolled by " << loop.step;
  out << ", strides";
  for_each_member(tensors, [&](int tensor) { out << ' ' << name_of(tensor) << '=' << loop.strides[tensor]; });
  if (loop.shared) out << ", shared by threads";
  if (loop.flush_period != 0) out << ", sums flushed every " << loop.flush_period << " trips";
  out << '\n';
  indent += "  ";
}

void print(std::ostream& out, const Nest& nest, const Target& target, std::string indent) {
  const Body& body = *nest.body;
  for (const Loop& loop : nest.loops) print(out, loop, body.read | body.written, indent);
  out << indent << body.purpose << ": " << body.cost << " instructions a vector of "
      << vector_bytes(target.isa) / body.lane_bytes << " lanes, " << nest.interleave << " interleaved";
  if (nest.tiling == Tiling::folded) out << ", rows folded into vectors";
  if (nest.tiling == Tiling::transposed) out << ", transposed in registers";
  if (nest.zeroed != 0) out << ", padding zeroed in" << names_of(nest.zeroed);
  if (nest.streamed != 0) out << ", streaming stores to" << names_of(nest.streamed);
  for (const Prefetch& prefetch : nest.prefetches) {
    out << ", " << name_of(prefetch.port.tensor) << " prefetched "
        << (prefetch.bytes_ahead ? std::to_string(*prefetch.bytes_ahead) + " bytes ahead" : "once a page");
  }
  out << '\n';
}

}  // namespace

std::string describe(const Plan& plan, const Target& target) {
  std::ostringstream out;
  int number = 0;
  for (const Pass& pass : plan.passes) {
    out << "pass " << ++number << " of " << plan.passes.size() << ", on ";
    out << (pass.max_tasks > 1 ? "up to " + std::to_string(pass.max_tasks) + " threads\n" : "one thread\n");
    if (pass.regions.empty()) out << "  nothing to do\n";
    for (const Region& region : pass.regions) {
      TensorSet tensors = 0;
      for (const Nest& nest : region.nests) tensors |= nest.body->read | nest.body->written;
      std::string indent = "  ";
      for (const Loop& loop : region.loops) print(out, loop, tensors & argument_tensors, indent);
      for (const Nest& nest : region.nests) print(out, nest, target, indent);
    }
  }
  return out.str();
}

}  // namespace eltjit::jit
