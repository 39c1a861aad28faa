// What a kernel demands of its arguments.
#pragma once

#include "core/problem.hpp"

#include <cstdint>
#include <span>
#include <vector>

namespace eltjit::dispatch {

// The checks throw Error. They allocate nothing unless they do.
class Signature {
 public:
  // The problem must outlive this.
  explicit Signature(const core::Problem& problem);

  // `pointees` is null, or has `count` elements.
  void check_types(std::size_t count, const detail::Pointee* pointees) const;
  // There must be one for each tensor.
  void check_addresses(void* const* pointers) const;

 private:
  // What every run needs of a tensor, packed close.
  struct Parameter {
    std::uint64_t bytes;  // 0 if it is never touched.
    std::uint32_t element_size;
    std::uint32_t in_place_of;  // One bit for each input whose very buffer this output may be.
  };

  void check_overlap(std::size_t output, std::size_t other, std::int64_t distance) const;

  const core::Problem& problem_;
  std::vector<Parameter> parameters_;
  std::size_t inputs_ = 0;
};

}  // namespace eltjit::dispatch
