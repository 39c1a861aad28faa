#include "tools/soak/oracle.hpp"

#include "tests/support/backends.hpp"
#include "tests/support/emulator.hpp"
#include "tools/soak/buffers.hpp"

#include <algorithm>
#include <cstring>
#include <sstream>

namespace eltjit::soak {
namespace {

constexpr std::int64_t piece = 64;

void calculate_by_kernel(const core::Node& node, const Options& options, const ref::Operands& operands,
                         std::byte* results, std::int64_t count) {
  const Desc desc(node.type, {piece});
  const bool is_unary = core::operator_of(node.op).arity() == 1;
  const Kernel kernel =
      is_unary ? unary(node.op, desc, desc, options) : binary(node.op, desc, desc, desc, options);
  const std::int64_t size = core::size_of(node.type);
  std::array<std::array<double, piece>, 3> buffers{};
  const std::array<void*, 3> arguments{buffers[0].data(), buffers[1].data(), buffers[2].data()};
  const std::span used(arguments.data(), is_unary ? 2 : 3);
  for (std::int64_t done = 0; done < count; done += piece) {
    const std::int64_t bytes = std::min(piece, count - done) * size;
    for (const int k : {0, 1})
      std::memcpy(arguments[k], static_cast<const std::byte*>(operands[k]) + done * size, bytes);
    kernel.run(used);
    std::memcpy(results + done * size, used.back(), bytes);
  }
}

}  // namespace

Oracle::Oracle(const ref::Schedule& schedule, void* const* arguments, Backend backend,
               const dispatch::Leeway& leeway)
    : Judge(schedule, arguments, leeway), backend_(backend) {}

void Oracle::evaluate(int index) {
  const core::Node& node = node_at(index);
  if (is_in_doubt(index) || node.kind != core::Node::Kind::operation ||
      core::operator_of(node.op).is_exact()) {
    Judge::evaluate(index);
    if (node.kind != core::Node::Kind::cast || node.cast_type() != DType::f16 ||
        operand_type_of(node) != DType::f32)
      return;
    const float* x = batch_of<float>(node.operands[0]);
    std::transform(x, x + count(), batch_of<float>(index),
                   [&](float value) { return test::stored_by(backend_, DType::f16, value); });
    return;
  }
  // The two ISAs must agree, where they are not free to be quick.
  const Accuracy accuracy = schedule().problem.accuracy;
  const Backend source =
      backend_ == Backend::avx512 && accuracy != Accuracy::native ? Backend::avx2 : backend_;
  calculate_by_kernel(node, {source, accuracy}, operands_of(node), batch_of<std::byte>(index), count());
}

bool Oracle::is_untouched(std::span<const std::byte> element) const {
  return std::ranges::count(element, untouched) == std::ssize(element);
}

ref::Range Oracle::stored(DType type, const ref::Range& values) const {
  ref::Range results = Judge::stored(type, values);
  if (type == DType::f16 && values.has_numbers() && test::rounds_f16_ties_away(backend_)) {
    for (const ref::Wide end : {values.low, values.high}) {
      results.include(test::stored_by(backend_, type, static_cast<float>(end)));
    }
  }
  return results;
}

std::string difference(DType type, std::span<const std::byte> actual, std::span<const std::byte> expected) {
  if (actual.empty() || std::memcmp(actual.data(), expected.data(), actual.size()) == 0) return {};
  const std::int64_t count = std::ssize(actual) / core::size_of(type);
  if (type == DType::boolean) type = DType::u8;
  for (std::int64_t offset = 0; offset < count; ++offset) {
    const auto got = ref::load<ref::Wide>(type, actual.data(), offset);
    const auto wanted = ref::load<ref::Wide>(type, expected.data(), offset);
    if (ref::Range(wanted).contains(got)) continue;
    std::ostringstream text;
    text.precision(core::size_of(type) > 4 ? 19 : 10);
    text << "offset " << offset << " of " << count << " holds " << got << ", not " << wanted;
    return text.str();
  }
  return {};
}

}  // namespace eltjit::soak
