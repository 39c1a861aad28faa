// Where a problem's elements lie, and the same problem in other layouts.
#pragma once

#include "core/problem.hpp"

#include <cstdint>
#include <span>
#include <string>

namespace eltjit::bench {

inline constexpr std::int64_t line_bytes = 64;

// The constant problem, given the values of any dynamic extents.
core::Problem problem_of(const Program& program, const Options& options = {},
                         std::span<const std::int64_t> extents = {});

std::int64_t count_of(const core::Extents& dims, int rank);

// What a kernel must read or write of a tensor: padding counts, gaps do not.
std::int64_t bytes_moved(const core::Tensor& tensor, int rank);
std::int64_t bytes_moved(const core::Problem& problem);

// The same in whole cache lines, which is what the memory moves.
std::int64_t bytes_of_lines(const core::Tensor& tensor, int rank);

// The positional tag of a tensor's order of axes and its blocks, such as "aBcd16b".
std::string tag_of(const core::Tensor& tensor, int rank);

// Of the problem's own rank, but at least 1, which is all that oneDNN takes.
Dims dims_of(const core::Extents& dims, int rank);
Desc desc_of(const core::Tensor& tensor, int rank);

// The tag of the first tensor that spans the space, outputs first.
std::string leading_tag(const core::Problem& problem);

core::Problem in_layout(core::Problem problem, const std::string& tag);

// Whether the two put every element at the same address.
bool same_addresses(const core::Tensor& first, const core::Tensor& second, int rank);

}  // namespace eltjit::bench
