// Seeded random problems against the limit, to find the cliffs.
#include "bench/suite/workload.hpp"
#include "core/names.hpp"
#include "core/operators.hpp"
#include "core/single_ops.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

namespace eltjit::bench {
namespace {

// The first ones are arithmetic in f32 and narrow types. The rest are reductions, or have the other types.
constexpr int problem_count = 400;
constexpr int narrow_count = 300;

// Uses only the generator's raw output, which is the same in every standard library.
class RandomProblem {
 public:
  explicit RandomProblem(int seed) : random_(seed), rank_(pick({1, 2, 2, 3, 3, 4, 4, 4, 4, 4, 5})) {
    // From 4 thousand to 8 million elements, evenly by their logarithm.
    const std::int64_t fewest = std::int64_t{4096} << below(11);
    do {
      for (int axis = 0; axis < rank_; ++axis) dims_[axis] = extent();
      if (rank_ <= 2) dims_[below(rank_)] = 1 + below(2 * fewest);
    } while (count_of(dims_, rank_) < fewest || count_of(dims_, rank_) >= 2 * fewest);
    type_ = chance(70) ? DType::f32 : other_type();
    tag_ = any_tag(dims_);
    mixes_layouts_ = chance(25);
    mixes_types_ = chance(10);
  }

  // These append the problem, in words, to `name`.
  Program of_any_kind(std::string& name) {
    has_all_types_ = true;
    if (chance(50)) return reduction(name);
    type_ = pick({DType::f64, DType::f64, DType::s32, DType::s32, DType::s64, DType::boolean, DType::f8_e4m3,
                  DType::f8_e5m2});
    return arithmetic(name);
  }

  Program arithmetic(std::string& name) {
    const bool is_copy = below(10) < 2;
    // No function such as tanh: a copy is not its limit, so it would hide the cliffs.
    Op op = pick({Op::add, Op::add, Op::sub, Op::mul, Op::mul, Op::div, Op::min, Op::max});
    if (type_ == DType::boolean && !mixes_types_) op = Op::bit_and;
    const bool is_backward =
        !is_copy && chance(25) && core::size_of(type_) > 1 && !is_integer(type_) && !mixes_types_;
    name +=
        fmt::format("{}{}", is_copy ? "copy" : core::operator_of(op).name, is_backward ? "-backward" : "");

    const Desc x = tensor(name, "x", chance(is_copy ? 0 : 15));
    const std::optional<Desc> y = !is_copy ? std::optional(tensor(name, "y", chance(70))) : std::nullopt;
    const Desc z = tensor(name, "z", false);
    if (!y) return core::copy_program(x, z);
    return is_backward ? core::binary_backward_program(op, x, *y, z, x, y)
                       : core::binary_program(op, x, *y, z);
  }

 private:
  Program reduction(std::string& name) {
    if (is_integer(type_)) type_ = DType::f64;
    std::vector<int> axes;
    core::Extents kept = dims_;
    while (count_of(kept, rank_) == count_of(dims_, rank_)) {
      for (int axis = 0; axis < rank_; ++axis) {
        if (kept[axis] == 1 || !chance(40)) continue;
        axes.push_back(axis);
        kept[axis] = 1;
      }
    }
    const std::string_view kind = pick({"sum", "max", "centre", "rms-norm"});
    name += fmt::format("{}({})", kind, fmt::join(axes, ","));
    Program program;
    const Value x = program.input(tensor(name, "x", dims_));
    if (kind == "sum" || kind == "max") {
      program.output(tensor(name, "z", kept), kind == "sum" ? reduce_sum(x, axes) : reduce_max(x, axes));
    } else {
      program.output(tensor(name, "z", dims_),
                     kind == "centre" ? x - mean(x, axes) : rms_norm(x, axes, 1e-6F));
    }
    return program;
  }

  std::int64_t below(std::int64_t bound) { return static_cast<std::int64_t>(random_() % bound); }
  bool chance(int percent) { return below(100) < percent; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<std::int64_t>(choices.size()))];
  }

  DType other_type() {
    if (has_all_types_ && chance(50)) return pick({DType::f32, DType::f64, DType::s32, DType::f8_e4m3});
    return pick({DType::bf16, DType::bf16, DType::f16, DType::s8, DType::u8});
  }

  std::int64_t extent() {
    if (chance(30)) return 1 + below(100);
    return pick({1, 2, 3, 4, 7, 8, 12, 14, 16, 24, 28, 32, 56, 64, 72, 120, 128, 256, 512, 768, 1000, 1024});
  }

  std::string any_tag(const core::Extents& dims) {
    std::string tag = std::string("abcde").substr(0, rank_);
    const std::int64_t kind = below(10);
    if (kind < 3 || rank_ == 1) return tag;
    if (kind < 5) return "a" + tag.substr(2) + "b";
    if (kind < 9 && dims[1] >= 8) {
      tag[1] = 'B';
      if (dims[0] < 16 || !chance(20)) return fmt::format("{}{}b", tag, pick({4, 8, 8, 16, 16, 16, 32}));
      tag[0] = 'A';
      return tag + "16a16b";
    }
    for (int axis = rank_ - 1; axis > 0; --axis) std::swap(tag[axis], tag[below(axis + 1)]);
    return tag;
  }

  Desc tensor(std::string& name, const char* letter, bool is_broadcast) {
    core::Extents dims = dims_;
    for (int axis = 0; axis < rank_; ++axis) dims[axis] = is_broadcast && chance(55) ? 1 : dims[axis];
    return tensor(name, letter, dims);
  }

  Desc tensor(std::string& name, const char* letter, core::Extents dims) {
    std::string tag = mixes_layouts_ ? any_tag(dims) : tag_;
    // Nobody pads an axis of one element to a block.
    if ((dims[0] == 1 && tag[0] == 'A') || (rank_ > 1 && dims[1] == 1 && tag[1] == 'B')) {
      tag = "a" + std::string("cde").substr(0, rank_ - 2) + "b";
    }
    const DType type = mixes_types_ && chance(50) ? other_type() : type_;
    const Dims extents = dims_of(dims, rank_);
    name += fmt::format(" {}={}:{}:{}", letter, core::name_of(type), core::text_of(extents), tag);
    const Desc dense(type, extents, tag);
    if (!dense.blocks().empty() || rank_ == 1 || !chance(8)) return dense;

    // A view into a tensor whose fastest axis is longer.
    name += "(view)";
    dims[tag.back() - 'a'] += 1 + below(16);
    return Desc::strided(type, extents, Desc(type, dims_of(dims, rank_), tag).strides());
  }

  bool has_all_types_ = false;
  std::mt19937_64 random_;
  int rank_;
  core::Extents dims_{};
  DType type_;
  std::string tag_;
  bool mixes_layouts_;
  bool mixes_types_;
};

}  // namespace

void add_sweep_rows(Rows& rows, int seed) {
  for (int index = 0; index < problem_count; ++index) {
    std::string name = fmt::format("sweep/{:03} ", index);
    RandomProblem problem(seed * problem_count + index);
    const Program program = index < narrow_count ? problem.arithmetic(name) : problem.of_any_kind(name);
    Workload workload{.name = name,
                      .program = program,
                      .targets = {targets::sweep_worst, targets::sweep_median},
                      .only_limit = true};
    add(rows, workload);
  }
}

}  // namespace eltjit::bench
