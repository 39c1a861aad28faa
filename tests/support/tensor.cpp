#include "tests/support/tensor.hpp"

#include "ref/elements.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>
#include <sstream>

namespace eltjit::test {
namespace {

// Worked out from the public Desc alone, so that it is a check on the backends' addressing.
std::int64_t offset_along(const Desc& desc, int axis, std::int64_t index) {
  std::int64_t offset = 0;
  std::int64_t stride = 1;
  for (auto block = desc.blocks().rbegin(); block != desc.blocks().rend(); ++block) {
    if (block->axis == axis) {
      offset += index % block->size * stride;
      index /= block->size;
    }
    stride *= block->size;
  }
  return offset + index * desc.strides()[axis];
}

std::vector<std::int64_t> offsets_of(const Desc& desc) {
  std::vector<std::int64_t> offsets{0};
  for (auto axis = static_cast<int>(desc.dims().size()) - 1; axis >= 0; --axis) {
    std::vector<std::int64_t> outer;
    for (std::int64_t index = 0; index < desc.dims()[axis]; ++index) {
      const std::int64_t base = offset_along(desc, axis, index);
      for (const std::int64_t inner : offsets) outer.push_back(base + inner);
    }
    offsets = std::move(outer);
  }
  return offsets;
}

template <class T>
void write_all(const Tensor& tensor, const std::vector<T>& values) {
  std::size_t next = 0;
  for (const std::int64_t offset : offsets_of(tensor.desc())) {
    ref::store(tensor.desc().type(), tensor.data(), offset, values[next++ % values.size()]);
  }
}

template <class T>
std::vector<T> read_all(const Tensor& tensor) {
  std::vector<T> values;
  for (const std::int64_t offset : offsets_of(tensor.desc())) {
    values.push_back(ref::load<T>(tensor.desc().type(), tensor.data(), offset));
  }
  return values;
}

template <class T>
bool are_same(T a, T b) {
  return (a == b && std::signbit(a) == std::signbit(b)) || (std::isnan(a) && std::isnan(b));
}

template <class T>
std::string first_difference(const std::vector<T>& actual, const std::vector<T>& expected, double tolerance,
                             double floor) {
  if (actual.size() != expected.size()) {
    return std::to_string(actual.size()) + " values, not " + std::to_string(expected.size());
  }
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (are_same(actual[i], expected[i])) continue;
    const long double wanted = expected[i];
    if (std::abs(actual[i] - wanted) < tolerance * std::max<long double>(std::abs(wanted), floor)) continue;
    std::ostringstream text;
    text.precision(std::numeric_limits<T>::max_digits10);
    text << "element " << i << " is " << actual[i] << ", not " << wanted;
    return text.str();
  }
  return {};
}

}  // namespace

Tensor::Tensor(const Desc& desc, Edge edge)
    : desc_(desc), memory_(desc.bytes()), bytes_(memory_.at(edge, desc.bytes())) {
  std::fill(bytes_.begin(), bytes_.end(), std::byte{0xff});
}

Tensor::Tensor(const Desc& desc, const Values& values, Edge edge) : Tensor(desc, edge) { assign(values); }

void Tensor::assign(const Values& values) const { write_all(*this, values); }
Values Tensor::values() const { return read_all<float>(*this); }
void Tensor::assign_numbers(const Numbers& numbers) const { write_all(*this, numbers); }
Numbers Tensor::numbers() const { return read_all<long double>(*this); }

Values Tensor::rest() const {
  std::vector<bool> is_element(bytes_.size() / core::size_of(desc_.type()));
  for (const std::int64_t offset : offsets_of(desc_)) is_element[offset] = true;
  Values values;
  for (std::int64_t offset = 0; offset < std::ssize(is_element); ++offset) {
    if (!is_element[offset]) values.push_back(ref::load(desc_.type(), data(), offset));
  }
  return values;
}

std::int64_t count_of(const Desc& desc) {
  return std::accumulate(desc.dims().begin(), desc.dims().end(), std::int64_t{1}, std::multiplies());
}

Values counting(std::int64_t count, float first) {
  Values values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

Values random_values(std::int64_t count, unsigned seed, float low, float high) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(low, high);
  Values values(count);
  for (float& value : values) value = uniform(random);
  return values;
}

bool same(float a, float b) { return are_same(a, b); }

std::string difference(const Values& actual, const Values& expected, double tolerance, double floor) {
  return first_difference(actual, expected, tolerance, floor);
}

std::string difference(const Numbers& actual, const Numbers& expected, double tolerance, double floor) {
  return first_difference(actual, expected, tolerance, floor);
}

}  // namespace eltjit::test
