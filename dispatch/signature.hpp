// What a kernel demands of its arguments.
#pragma once

#include "core/geometry.hpp"
#include "core/problem.hpp"

#include <cstdint>
#include <optional>
#include <vector>

namespace eltjit::dispatch {

// The checks throw Error. They allocate nothing unless they do.
class Signature {
 public:
  // The problem must outlive this.
  explicit Signature(const core::Problem& problem);

  // `pointees` is null, or has `count` elements.
  void check_types(std::size_t count, const detail::Pointee* pointees) const;
  // There must be one for each argument. It checks the dynamic values too.
  void check_addresses(void* const* pointers) const;

 private:
  // What every run needs of a tensor, packed close.
  struct Parameter {
    core::ByteRange reach;  // Empty if it is never touched.
    std::uint32_t element_size;
    std::uint32_t in_place_of;  // One bit for each input whose very buffer this output may always be.
  };

  template <class Reach>
  void check_tensors(void* const* pointers, const Reach& reach, const std::int64_t* values) const;
  void check_overlap(void* const* pointers, std::size_t output, std::size_t other,
                     const std::int64_t* values) const;
  void check_with_values(void* const* pointers) const;
  void check_space(const std::int64_t* values) const;
  core::ByteRange reach_of(std::size_t index, const std::int64_t* values) const;

  const core::Problem& problem_;
  std::vector<Parameter> parameters_;
  std::size_t inputs_ = 0;
  std::size_t arguments_;
  // With dynamic values: the bytes of each tensor that has no gaps, whatever the values are.
  std::vector<std::optional<core::Product>> dense_bytes_;
};

}  // namespace eltjit::dispatch
