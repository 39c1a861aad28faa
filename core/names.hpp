// Names of the public enumerations. Lookups ignore spaces and letter case.
#pragma once

#include <eltjit/kernel.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace eltjit::core {

// These throw Error for a value outside the enumeration.
std::string_view name_of(DType type);
std::string_view name_of(Backend backend);

std::optional<DType> type_named(std::string_view name);
std::optional<Backend> backend_named(std::string_view name);

// In lower case and without spaces, whatever the locale.
std::string normalised(std::string_view text);

// Such as "12" or "dynamic(0)".
std::string text_of(std::int64_t extent);
// Such as "2x3x4"; "scalar" for rank 0.
std::string text_of(std::span<const std::int64_t> dims);

}  // namespace eltjit::core
