#include "tools/soak/buffers.hpp"

#include "ref/walk.hpp"
#include "tests/support/guarded_memory.hpp"

#include <algorithm>
#include <limits>
#include <sstream>

namespace eltjit::soak {
namespace {

constexpr std::byte untouched{0x5b};
constexpr std::byte not_a_number{0xff};
constexpr std::ptrdiff_t margin = 256;
constexpr int pool_size = 8191;

enum class Flavour { ordinary, tied, wide, hostile };

float random_value(Random& random, Flavour flavour) {
  using Limits = std::numeric_limits<float>;
  const float unit = static_cast<float>(random.below(1 << 24)) * 0x1p-23F - 1;
  if (flavour == Flavour::tied) return static_cast<float>(random.between(-6, 6)) / 2;
  if (flavour == Flavour::wide) return unit * 260;
  if (flavour == Flavour::ordinary || random.chance(70)) return unit * 4;
  if (random.chance(40)) return std::bit_cast<float>(static_cast<std::uint32_t>(random.bits()));
  const float magnitude = random.one_of({0.0F, 0.0F, 1.0F, 127.5F, 65520.0F, 3e9F, Limits::denorm_min(),
                                         Limits::max(), Limits::infinity(), Limits::quiet_NaN()});
  return std::copysign(magnitude, unit);
}

const std::vector<float>& pool_of(Flavour flavour) {
  static std::array<std::vector<float>, 4> pools;
  std::vector<float>& pool = pools.at(static_cast<std::size_t>(flavour));
  for (Random random(0); pool.size() < pool_size;) pool.push_back(random_value(random, flavour));
  return pool;
}

Bytes random_input(Random& random, const core::Tensor& tensor, int rank, Flavour flavour) {
  const bool is_byte = core::size_of(tensor.type) == 1;
  const std::vector<float>& pool = pool_of(is_byte && flavour != Flavour::tied ? Flavour::wide : flavour);
  Bytes bytes(tensor.bytes, not_a_number);
  const ref::Addressing addressing(tensor, rank, tensor.dims);
  for (ref::Walk walk(ref::axes_by_stride(tensor, rank, tensor.dims), {}, tensor.dims); !walk.is_done();) {
    addressing.for_each_run(walk.next(pool_size / 2), [&](ref::Run run, std::int64_t) {
      ref::store(tensor.type, bytes.data(), run, &pool[random.below(pool_size / 2)]);
    });
  }
  return bytes;
}

std::span<std::byte> pages_for(std::size_t tensor, std::size_t bytes) {
  static std::vector<test::GuardedMemory> pages;
  while (pages.size() <= tensor) pages.emplace_back(0);
  if (pages[tensor].all().size() < bytes) pages[tensor] = test::GuardedMemory(bytes);
  return pages[tensor].all();
}

}  // namespace

Buffers::Place Buffers::pick_place(Random& random, std::size_t index, const core::Tensor& tensor) {
  const std::span<std::byte> pages = pages_for(index, tensor.bytes + 2 * margin);
  const std::ptrdiff_t slack = std::ssize(pages) - tensor.bytes;
  const std::ptrdiff_t odd = std::ptrdiff_t{random.below(64)} * core::size_of(tensor.type);
  const auto start = random.one_of<std::ptrdiff_t>({0, slack, slack, odd});
  const std::span<std::byte> bytes = pages.subspan(start, tensor.bytes);
  return {bytes, {bytes.begin() - std::min(start, margin), bytes.end() + std::min(slack - start, margin)}};
}

Buffers::Buffers(Random& random, const Case& made, const core::Problem& problem) {
  const Flavour flavour =
      random.one_of({Flavour::ordinary, Flavour::ordinary, Flavour::tied, Flavour::wide, Flavour::hostile});
  for (std::size_t i = 0; i < problem.tensors.size(); ++i) {
    const core::Tensor& tensor = problem.tensors[i];
    initial_.push_back(tensor.is_written() ? Bytes(tensor.bytes, untouched)
                                           : random_input(random, tensor, problem.rank, flavour));
    places_.push_back(pick_place(random, i, tensor));
    for (std::size_t input = 0; tensor.role == core::Role::output && input < made.inputs.size(); ++input) {
      const bool is_free =
          made.inputs[input] == made.outputs[i - made.inputs.size()] && !places_[input].is_overwritten;
      if (!is_free || random.chance(60)) continue;
      initial_[i] = initial_[input];
      places_[i] = places_[input];
      places_[input].is_overwritten = true;
      break;
    }
    arguments_.push_back(tensor.role == core::Role::unread_input ? nullptr : places_[i].bytes.data());
  }
}

std::span<void* const> Buffers::reset() {
  for (std::size_t i = 0; i < places_.size(); ++i) {
    const auto& [bytes, window, is_overwritten] = places_[i];
    std::fill(window.data(), bytes.data(), untouched);
    std::copy(initial_[i].begin(), initial_[i].end(), bytes.data());
    std::fill(bytes.data() + bytes.size(), window.data() + window.size(), untouched);
  }
  return arguments_;
}

bool Buffers::are_surroundings_intact(int tensor) const {
  const auto& [bytes, window, is_overwritten] = places_[tensor];
  const auto intact = std::count(window.data(), bytes.data(), untouched) +
                      std::count(bytes.data() + bytes.size(), window.data() + window.size(), untouched);
  return intact == std::ssize(window) - std::ssize(bytes);
}

std::string Buffers::describe() const {
  std::ostringstream text;
  for (std::size_t i = 0; i < places_.size(); ++i) {
    text << "tensor " << i << ": " << places_[i].bytes.size() << " bytes at " << arguments_[i]
         << (places_[i].is_overwritten ? ", replaced in place\n" : "\n");
  }
  return text.str();
}

}  // namespace eltjit::soak
