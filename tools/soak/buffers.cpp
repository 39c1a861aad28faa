#include "tools/soak/buffers.hpp"

#include "ref/walk.hpp"
#include "tests/support/guarded_memory.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <sstream>

namespace eltjit::soak {
namespace {

using ref::Wide;

constexpr std::byte not_a_number{0xff};
constexpr std::ptrdiff_t margin = 256;
constexpr int pool_size = 8191;

enum class Flavour { ordinary, tied, wide, hostile };

template <class Real>
Wide random_real(Random& random, Flavour flavour) {
  using Limits = std::numeric_limits<Real>;
  const Wide unit = static_cast<Wide>(random.bits()) * 0x1p-63L - 1;
  if (flavour == Flavour::tied) return random.between(-6, 6) / 2.0;
  if (flavour == Flavour::wide) return unit * 260;
  if (flavour == Flavour::ordinary || random.chance(70)) return unit * 4;
  if (random.chance(20)) return std::ldexp(unit, random.between(-30, 70));
  if (random.chance(30))
    return std::ldexp(unit, random.between(Limits::min_exponent - Limits::digits, Limits::max_exponent));
  // Some lie a hair above a tie of a narrower type, where rounding twice goes wrong.
  if (random.chance(20))
    return std::copysign(1 + std::ldexp(1.0L, -random.one_of({1, 3, 4, 8, 11, 24})) + Limits::epsilon(),
                         unit);
  const auto magnitude =
      random.one_of<Wide>({0, 0, 1, 127.5, 464, 65520, 0x1p31, 3e9, 0x1p63, Limits::denorm_min(),
                           Limits::max(), Limits::infinity(), Limits::quiet_NaN()});
  return std::copysign(magnitude, unit);
}

Wide random_integer(Random& random, Flavour flavour, int width) {
  if (flavour == Flavour::tied) return random.between(-3, 3);
  if (flavour == Flavour::ordinary || random.chance(30)) return random.between(-70, 70);
  if (flavour == Flavour::wide || random.chance(50)) {
    const int shift = random.between(64 - width, 60);
    return static_cast<std::int64_t>(random.bits()) >> shift;
  }
  const Wide power = std::ldexp(1.0L, random.one_of({0, 24, 31, 32, 53, 62, 63})) + random.between(-1, 1);
  return random.chance(50) ? power : -power;
}

// Elements as they are stored.
const Bytes& pool_of(DType type, Flavour flavour) {
  static std::map<std::pair<DType, Flavour>, Bytes> pools;
  Bytes& pool = pools[{type, flavour}];
  if (!pool.empty()) return pool;
  const int size = core::size_of(type);
  pool.resize(pool_size * size);
  Random random(0);
  for (int i = 0; i < pool_size; ++i) {
    if (type == DType::boolean) {
      pool[i] = random.chance(50)
                    ? std::byte{0}
                    : random.one_of({std::byte{1}, std::byte{2}, std::byte{0x80}, std::byte{0xff}});
    } else if (core::is_integer(type)) {
      ref::store(type, pool.data(), i, random_integer(random, flavour, 8 * size));
    } else {
      ref::store(
          type, pool.data(), i,
          type == DType::f64 ? random_real<double>(random, flavour) : random_real<float>(random, flavour));
    }
  }
  return pool;
}

// Calls `visit(byte, length)` for the elements within `dims`, counting bytes from the tensor's lowest.
template <class Visit>
void for_each_stretch(const core::Tensor& tensor, int rank, const core::Extents& dims, Visit visit) {
  const std::int64_t size = core::size_of(tensor.type);
  const ref::Addressing addressing(tensor, rank, dims);
  for (ref::Walk walk(ref::axes_by_stride(tensor, rank, dims), {}, dims); !walk.is_done();) {
    addressing.for_each_run(walk.next(pool_size / 2), [&](ref::Run run, std::int64_t) {
      const std::int64_t together = run.stride == 1 ? run.length : 1;
      for (std::int64_t i = 0; i < run.length; i += together) {
        visit((run.offset + i * run.stride) * size - tensor.first_byte, together * size);
      }
    });
  }
}

Bytes random_input(Random& random, const core::Tensor& tensor, int rank, Flavour flavour) {
  const Bytes& pool = pool_of(tensor.type, flavour);
  Bytes bytes(tensor.bytes, not_a_number);
  for_each_stretch(tensor, rank, tensor.dims, [&](std::int64_t byte, std::int64_t length) {
    std::copy_n(&pool[random.below(pool_size / 2) * core::size_of(tensor.type)], length, &bytes.at(byte));
  });
  return bytes;
}

std::span<std::byte> pages_for(std::size_t tensor, std::size_t bytes) {
  static std::vector<test::GuardedMemory> pages;
  while (pages.size() <= tensor) pages.emplace_back(0);
  if (pages[tensor].all().size() < bytes) pages[tensor] = test::GuardedMemory(bytes);
  return pages[tensor].all();
}

// The pointer that a kernel is given, which may lie outside the bytes that it touches.
void* pointer_to(const core::Tensor& tensor, const std::byte* lowest) {
  return reinterpret_cast<void*>(reinterpret_cast<std::intptr_t>(lowest) - tensor.first_byte);
}

}  // namespace

Buffers::Place Buffers::pick_place(Random& random, std::size_t index, const core::Tensor& tensor) {
  const std::span<std::byte> pages = pages_for(index, tensor.bytes + 4 * margin);
  const std::ptrdiff_t slack = std::ssize(pages) - tensor.bytes;
  const std::ptrdiff_t odd = std::ptrdiff_t{random.below(64)} * core::size_of(tensor.type);
  const auto start = random.one_of<std::ptrdiff_t>({0, slack, slack, odd});
  const std::span<std::byte> bytes = pages.subspan(start, tensor.bytes);
  return {bytes, {bytes.begin() - std::min(start, margin), bytes.end() + std::min(slack - start, margin)}};
}

Buffers::Buffers(Random& random, const Case& made, const core::Problem& problem, const core::Problem& bound)
    : problem_(bound) {
  const Flavour flavour =
      random.one_of({Flavour::ordinary, Flavour::ordinary, Flavour::tied, Flavour::wide, Flavour::hostile});
  for (std::size_t i = 0; i < problem_.tensors.size(); ++i) {
    const core::Tensor& tensor = problem_.tensors[i];
    initial_.push_back(tensor.is_written()
                           ? Bytes(tensor.bytes, untouched)
                           : random_input(random, tensor, tensor.rank_in(problem_.rank), flavour));
    places_.push_back(pick_place(random, i, tensor));
    const bool spans_the_space = problem.tensors[i].role == core::Role::output && !tensor.is_table();
    for (std::size_t input = 0; spans_the_space && input < made.inputs.size(); ++input) {
      const bool is_free = made.inputs[input] == made.outputs[i - made.inputs.size()] &&
                           !places_[input].is_overwritten && !problem.tensors[input].is_table();
      if (!is_free || random.chance(60)) continue;
      initial_[i] = initial_[input];
      places_[i] = places_[input];
      places_[input].is_overwritten = true;
      break;
    }
    arguments_.push_back(
        tensor.role == core::Role::unread_input ? nullptr : pointer_to(tensor, places_[i].bytes.data()));
  }
  if (problem.slots == 0) return;
  // They end at a guard page too, with the last that is in use.
  const std::size_t count = std::bit_width(problem.slots);
  extents_ = {reinterpret_cast<std::int64_t*>(
                  pages_for(core::max_tensors, 1024).last(count * sizeof(std::int64_t)).data()),
              count};
  std::copy_n(made.extents.begin(), count, extents_.begin());
  arguments_.push_back(extents_.data());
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

std::vector<void*> Buffers::evidence() const {
  std::vector<void*> pointers = arguments_;
  for (std::size_t i = 0; i < places_.size(); ++i) {
    if (!problem_.tensors[i].is_written()) pointers[i] = pointer_to(problem_.tensors[i], initial_[i].data());
  }
  return pointers;
}

Bytes Buffers::with_only_its_own_changes(int index) const {
  const core::Tensor& tensor = problem_.tensors[index];
  Bytes bytes = initial_[index];
  if (!tensor.is_written()) return bytes;
  const int rank = tensor.rank_in(problem_.rank);
  for_each_stretch(tensor, rank, ref::padded_dims(tensor, rank), [&](std::int64_t byte, std::int64_t length) {
    std::copy_n(&places_[index].bytes[byte], length, &bytes.at(byte));
  });
  return bytes;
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
    text << "tensor " << i << ": " << places_[i].bytes.size() << " bytes at " << places_[i].bytes.data()
         << (places_[i].is_overwritten ? ", replaced in place\n" : "\n");
  }
  if (extents_.empty()) return text.str();
  text << "run-time values:";
  for (const std::int64_t value : extents_) text << ' ' << value;
  return text.str() + '\n';
}

}  // namespace eltjit::soak
