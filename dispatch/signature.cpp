#include "dispatch/signature.hpp"

#include "core/errors.hpp"
#include "core/names.hpp"
#include "dispatch/overlap.hpp"

#include <ostream>

namespace eltjit::dispatch {
namespace {

struct Argument {
  std::size_t index;
  std::size_t inputs;
};

std::ostream& operator<<(std::ostream& out, Argument argument) {
  const auto [index, inputs] = argument;
  return out << "argument " << index << (index < inputs ? " (input " : " (output ")
             << (index < inputs ? index : index - inputs) << ")";
}

}  // namespace

Signature::Signature(const core::Problem& problem) : problem_(problem) {
  parameters_.reserve(problem.tensors.size());
  for (const core::Tensor& tensor : problem.tensors) {
    Parameter parameter{
        static_cast<std::uint64_t>(tensor.role == core::Role::unread_input ? 0 : tensor.bytes),
        static_cast<std::uint32_t>(core::size_of(tensor.type)), 0};
    if (!tensor.is_written()) ++inputs_;
    for (std::size_t input = 0; input < inputs_ && tensor.role == core::Role::output; ++input) {
      if (are_stored_alike(tensor, problem.tensors[input])) parameter.in_place_of |= 1U << input;
    }
    parameters_.push_back(parameter);
  }
}

void Signature::check_types(std::size_t count, const detail::Pointee* pointees) const {
  if (count != parameters_.size()) {
    core::reject("the kernel takes ", parameters_.size(), " arguments (inputs: ", inputs_,
                 ", then outputs: ", parameters_.size() - inputs_, "), but was given ", count);
  }
  if (pointees == nullptr) return;
  for (std::size_t i = 0; i < count; ++i) {
    if (pointees[i].size != parameters_[i].element_size && pointees[i].size != 0) {
      core::reject(Argument{i, inputs_}, " points to a type of size ", pointees[i].size,
                   ", but its tensor is ", core::name_of(problem_.tensors[i].type), ", of size ",
                   parameters_[i].element_size);
    }
    if (i >= inputs_ && pointees[i].is_const)
      core::reject(Argument{i, inputs_}, " is written, but points to const");
  }
}

void Signature::check_addresses(void* const* pointers) const {
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Parameter& parameter = parameters_[i];
    if (parameter.bytes == 0) continue;
    if (pointers[i] == nullptr) core::reject(Argument{i, inputs_}, " is null");
    if (i < inputs_) continue;
    for (std::size_t other = 0; other < i; ++other) {
      const std::uint64_t ahead =
          reinterpret_cast<std::uintptr_t>(pointers[other]) - reinterpret_cast<std::uintptr_t>(pointers[i]);
      const std::uint64_t other_bytes = parameters_[other].bytes;
      const bool are_apart = ahead >= parameter.bytes && -ahead >= other_bytes;
      const bool is_in_place = ahead == 0 && (parameter.in_place_of >> other & 1U) != 0;
      if (!are_apart && !is_in_place && other_bytes != 0)
        check_overlap(i, other, static_cast<std::int64_t>(ahead));
    }
  }
}

void Signature::check_overlap(std::size_t output, std::size_t other, std::int64_t distance) const {
  if (!provably_overlap(problem_.tensors[output], problem_.tensors[other], distance)) return;
  core::reject(Argument{output, inputs_}, " overlaps ", Argument{other, inputs_},
               "; an output may only be the very buffer of an input with the same Desc, and a sum may not");
}

}  // namespace eltjit::dispatch
