#include "dispatch/tolerance.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <sstream>

namespace eltjit::dispatch {
namespace {

using core::Node;
using core::Reduction;
using ref::Range;
using ref::Wide;

// What a function may lose, in least normal numbers, when a factor of its result is flushed. The other factor
// is no larger than the operand at which exp underflows.
constexpr double flushed_factor = 1024;

bool is_function(const Node& node) {
  return node.kind == Node::Kind::operation && !core::operator_of(node.op).is_exact();
}

}  // namespace

// oneDNN's functions are used only where they stay within 10 ULP on the CPUs that were tried.
Leeway leeway_of(Backend backend, bool flushes) { return {flushes, backend == Backend::onednn ? 16.0 : 0}; }

Judge::Judge(const ref::Schedule& schedule, void* const* arguments, const Leeway& leeway)
    : Interpreter(schedule, arguments),
      arguments_(arguments),
      leeway_(leeway),
      ranges_(schedule.problem.nodes.size()),
      expected_(schedule.batch * widest) {
  for (int index = 0; index < std::ssize(ranges_); ++index) {
    const Node& node = node_at(index);
    const bool inherits = std::ranges::any_of(node.operands, [&](int k) { return k >= 0 && is_in_doubt(k); });
    if (inherits || raises_doubt(node)) ranges_[index].resize(schedule.batch);
  }
  for (const ref::Pass& pass : schedule.passes) {
    if (pass.scattered >= 0 && tensor_at(pass.scatter).is_written())
      scatters_[pass.scatter].resize(ref::elements_of(tensor_at(pass.scatter)));
    for (const int index : pass.reductions) {
      if (!is_in_doubt(index)) continue;
      totals_.emplace(index, Totals{empty_ranges(index), std::vector<Range>(schedule.table_of(index).size)});
    }
  }
}

std::string Judge::first_difference() {
  run();
  return difference_;
}

bool Judge::raises_doubt(const Node& node) const {
  if (!core::is_floating(node.type)) return false;
  if (leeway_.flushes || (node.kind == Node::Kind::operation && node.op == Op::copysign)) return true;
  if (node.combines_points())
    return node.is_loose() || (node.reduction() != Reduction::max && node.reduction() != Reduction::min);
  if (node.kind == Node::Kind::cast) return may_flush_a_store(node.cast_type());
  return is_function(node) && (leeway_.has_known_bits == nullptr || !leeway_.has_known_bits(node.op));
}

bool Judge::may_flush_a_store(DType type) const {
  if (leeway_.flushes) return core::is_floating(type);
  return type == DType::bf16 && schedule().problem.accuracy == Accuracy::native;
}

std::vector<core::ErrorBound> Judge::bounds_of(const Node& node) const {
  if (!is_function(node)) return {};
  std::vector<core::ErrorBound> bounds = core::bounds_of(node.op, node.type, schedule().problem.accuracy);
  for (core::ErrorBound& bound : bounds) {
    if (bound.unit == core::ErrorBound::Unit::ulp) bound.limit = std::max(bound.limit, leeway_.least_ulps);
  }
  return bounds;
}

Wide Judge::value_at(int node, std::int64_t place) const {
  return ref::load<Wide>(node_at(node).type, batch_of(node), place);
}

Range Judge::range_at(int node, std::int64_t place) const {
  return is_in_doubt(node) ? ranges_[node][place] : Range(value_at(node, place));
}

Range Judge::stored(DType type, const Range& values) const {
  if (!may_flush_a_store(type)) return rounded(type, values);
  return rounded(type, flushed(values, type));
}

Range Judge::range_from_operands(int index, std::int64_t place,
                                 std::span<const core::ErrorBound> bounds) const {
  const Node& node = node_at(index);
  if (node.operands[0] < 0) return Range(value_at(index, place));
  std::array<Range, 3> ranges;
  std::array<const Range*, 3> operands{};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const bool repeats = k > 0 && (node.operands[k] < 0 || node.operands[k] == node.operands[k - 1]);
    operands[k] = repeats ? operands[k - 1] : &(ranges[k] = range_at(node.operands[k], place));
  }
  if (node.kind == Node::Kind::list || node.reads_table()) {
    // A list is 0 where its indices are certain. A last writer also depends on those of other points.
    const bool is_certain =
        node.kind != Node::Kind::last_writer &&
        std::ranges::all_of(operands, [](const Range* it) { return it->low == it->high; });
    return is_certain ? Range(value_at(index, place)) : Range::whole(node.type);
  }
  if (node.kind == Node::Kind::cast) return stored(node.cast_type(), ranges[0]);
  if (node.kind == Node::Kind::random) {
    if (ranges[0].low == ranges[0].high) return Range(value_at(index, place));
    Range unit(0);
    unit.include(1);
    return unit;
  }
  Range results = ref::apply(node.op, operand_type_of(node), operands, bounds);
  if (bounds.empty()) return results;
  const Wide tiny = ref::least_normal(node.type) * (leeway_.flushes ? flushed_factor : 1);
  const bool may_vanish = leeway_.flushes || schedule().problem.accuracy == Accuracy::native;
  if (may_vanish && results.low <= tiny && results.high >= -tiny) {
    for (const Wide zero : {-0.0L, 0.0L}) results.include(zero);
  }
  if (leeway_.flushes && results.contains(0)) {
    for (const Wide end : {-tiny, tiny}) results.include(end);
  }
  return results;
}

void Judge::evaluate(int index) {
  Interpreter::evaluate(index);
  if (!is_in_doubt(index)) return;
  const Node& node = node_at(index);
  std::vector<Range>& ranges = ranges_[index];
  if (node.combines_points()) {
    const std::vector<Range>& table = totals_.at(index).table;
    for_each_run(schedule().table_of(index).addressing, [&](ref::Run run, std::int64_t before) {
      for (std::int64_t i = 0; i < run.length; ++i) ranges[before + i] = table[run.offset + i * run.stride];
    });
  } else {
    const std::vector<core::ErrorBound> bounds = bounds_of(node);
    std::int64_t place = 0;
    for (const ref::Row& row : rows()) {
      const bool varies = (node.axes >> row.axis & 1U) != 0;
      for (std::int64_t i = 0; i < row.length; ++i, ++place) {
        ranges[place] = i == 0 || varies ? range_from_operands(index, place, bounds) : ranges[place - 1];
      }
    }
  }
  if (!leeway_.flushes || !core::is_floating(node.type)) return;
  for (std::int64_t i = 0; i < count(); ++i) ranges[i] = flushed(ranges[i], node.type);
}

// In a window, a product may go into a sum unrounded.
Range Judge::term_at(int reduction, std::int64_t place) const {
  const Node& node = node_at(reduction);
  Range term = range_at(node.operands[0], place);
  const Node& made = node_at(node.operands[0]);
  const bool may_be_fused = made.kind == Node::Kind::operation && made.op == Op::mul &&
                            core::is_floating(made.type) && node.kind == Node::Kind::reduction &&
                            node.reduction() == Reduction::sum;
  if (!may_be_fused || !term.has_numbers() || !schedule().problem.has_tables()) return term;
  const Wide least = node.type == DType::f32 ? 0x1p-149L : 0x1p-1074L;
  const Wide most =
      node.type == DType::f32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  for (const Wide end : {std::min(term.low, most) - least, std::max(term.high, -most) + least})
    term.include(end);
  return term;
}

void Judge::scatter(int share, int tensor) {
  Interpreter::scatter(share, tensor);
  const Node& node = node_at(share);
  const std::span elements = elements_named(node.list(), tensor);
  for (std::int64_t i = 0; i < count() && scatters_.contains(tensor); ++i) {
    if (node.list() >= 0 && range_at(node.list(), i).high != 0) return void(scatters_.erase(tensor));
    if (elements[i] < 0) continue;
    Shares& shares = scatters_.at(tensor)[elements[i]];
    if (node.replaces()) shares = {};
    const Range value = range_at(node.operands[0], i);
    const Wide size = value.may_be_nan ? Range::infinity : std::max(-value.low, value.high);
    shares = {shares.low + value.low, shares.high + value.high, shares.magnitude + static_cast<double>(size),
              shares.count + 1};
  }
}

// Each share may cost a rounding.
Range Judge::allowed_in_scatter(int tensor, const Shares& shares, Wide expected) const {
  const Node& share = node_at(tensor_at(tensor).value);
  if (!core::is_floating(share.type)) {
    const bool is_certain = !is_in_doubt(tensor_at(tensor).value);
    return is_certain ? Range(expected) : Range::whole(DType::s64);
  }
  const auto count = static_cast<Wide>(share.replaces() ? 0 : shares.count);
  const Wide roundings =
      share.type == DType::f32 ? std::max(1e-5L, count * 0x1p-24L) : std::max(2e-14L, count * 0x1p-53L);
  const Wide tiny = ref::least_normal(share.type) * (leeway_.flushes ? 1 : 0x1p-22L);
  const Wide error = count == 0 ? 0 : roundings * shares.magnitude + count * tiny;
  if (!std::isfinite(ref::rounded(share.type, shares.magnitude + error))) return Range::whole(DType::f64);
  Range allowed(shares.low - error);
  allowed.include(shares.high + error);
  allowed.include(expected);
  if (allowed.low == 0) allowed.low = -0.0L;
  return allowed;
}

void Judge::write_scatter(int tensor) {
  if (!scatters_.contains(tensor)) return;
  const core::Tensor& table = tensor_at(tensor);
  const std::vector<Shares>& all = scatters_.at(tensor);
  for (std::int64_t element = 0; element < std::ssize(all) && difference_.empty(); ++element) {
    const std::int64_t offset = offset_in(tensor, element);
    const Wide actual = written_at(tensor, offset);
    const std::optional<Wide> expected = scattered_at(tensor, element);
    const Range allowed =
        expected ? stored(table.type, allowed_in_scatter(tensor, all[element], *expected)) : Range();
    const int size = core::size_of(table.type);
    const std::span bytes(static_cast<const std::byte*>(arguments_[tensor]) + offset * size, size);
    if (expected ? !allowed.contains(actual) : !is_untouched(bytes))
      report(tensor, ref::index_at(table, element), actual, expected.value_or(0), allowed);
  }
}

void Judge::accumulate(int index, std::int64_t first, std::int64_t count) {
  Interpreter::accumulate(index, first, count);
  if (!is_in_doubt(index)) return;
  ref::RangeTotal& total = totals_.at(index).under_way;
  const std::int32_t positions = node_at(index).operands[1];
  for (std::int64_t i = first; i < first + count; ++i)
    total.add(term_at(index, i), positions < 0 ? 0 : batch_of<std::int64_t>(positions)[i]);
}

void Judge::finish(int index, std::int64_t entry) {
  Interpreter::finish(index, entry);
  if (!is_in_doubt(index)) return;
  const Node& node = node_at(index);
  Totals& totals = totals_.at(index);
  Range& result = totals.table[entry];
  result = totals.under_way.result(slack_of(node));
  totals.under_way = empty_ranges(index);
  if (node.reduction() != Reduction::max || !node.is_loose()) return;
  if (result.may_be_nan) result = Range::whole(node.type);
  if (result.low == 0) result.low = -0.0L;
  if (result.high == 0) result.high = 0;
}

void Judge::scan(int index) {
  Interpreter::scan(index);
  if (!is_in_doubt(index)) return;
  std::vector<Range>& table = totals_.at(index).table;
  for_each_line(index, [&](ref::Run line) {
    ref::RangeTotal total(Reduction::sum, node_at(index).type);
    for (std::int64_t entry = line.offset; line.length-- > 0; entry += line.stride) {
      total.add(table[entry], 0);
      table[entry] = total.result(slack_of(node_at(index)));
    }
  });
}

ref::RangeTotal Judge::empty_ranges(int index) const {
  const Node& node = node_at(index);
  return {ref::reduction_into_table(node), node_at(node.operands[0]).type};
}

Wide Judge::slack_of(const Node& node) const { return leeway_.flushes ? ref::least_normal(node.type) : 0; }

// A stored boolean must be 0 or 1, so it is read as the byte that it is.
Wide Judge::written_at(int tensor, std::int64_t offset) const {
  const DType type = tensor_at(tensor).type;
  return ref::load<Wide>(type == DType::boolean ? DType::u8 : type, arguments_[tensor], offset);
}

void Judge::write(int index) {
  const core::Tensor& tensor = tensor_at(index);
  const std::int64_t size = core::size_of(tensor.type);
  ref::with_value_type(node_at(tensor.value).type, [&]<class T>(T) {
    ref::store(tensor.type, expected_.data(), {0, 1, count()}, batch_of<T>(tensor.value));
  });
  std::int64_t place = 0;
  for (const ref::Row& row : rows()) {
    schedule().addressings[index].for_each_run(row, [&](ref::Run run, std::int64_t before) {
      for (std::int64_t i = 0; i < run.length && difference_.empty(); ++i, ++place) {
        const std::int64_t offset = run.offset + i * run.stride;
        const std::byte* actual = static_cast<const std::byte*>(arguments_[index]) + offset * size;
        if (std::memcmp(actual, &expected_[place * size], size) == 0) continue;
        const Range allowed = stored(tensor.type, range_at(tensor.value, place));
        if (allowed.contains(written_at(index, offset))) continue;
        core::Extents point = row.first;
        point[row.axis] += before + i;
        report(index, point, written_at(index, offset), ref::load<Wide>(tensor.type, expected_.data(), place),
               allowed);
      }
    });
  }
}

void Judge::write_padding(const ref::Padding& padding, const ref::Row& row) {
  const Range zero(0);
  padding.addressing.for_each_run(row, [&](ref::Run run, std::int64_t before) {
    for (std::int64_t i = 0; i < run.length && difference_.empty(); ++i) {
      const Wide actual = written_at(padding.tensor, run.offset + i * run.stride);
      if (zero.contains(actual)) continue;
      core::Extents point = row.first;
      point[row.axis] += before + i;
      report(padding.tensor, point, actual, 0, zero);
    }
  });
}

void Judge::report(int tensor, const core::Extents& index, Wide actual, Wide expected, const Range& allowed) {
  std::ostringstream text;
  text.precision(core::value_type_of(tensor_at(tensor).type) == DType::f32 ? 9 : 19);
  text << "wrote " << actual << " to argument " << tensor << " at [";
  for (int axis = 0; axis < tensor_at(tensor).rank_in(schedule().problem.rank); ++axis)
    text << (axis > 0 ? ", " : "") << index[axis];
  text << "], but the scalar backend gives " << expected;
  if (allowed.low < allowed.high) text << " (" << allowed.low << " to " << allowed.high << " would do)";
  difference_ = text.str();
}

}  // namespace eltjit::dispatch
