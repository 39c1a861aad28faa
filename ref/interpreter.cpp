#include "ref/interpreter.hpp"

#include "ref/random.hpp"

#include <algorithm>
#include <bit>

namespace eltjit::ref {
namespace {

using core::Node;

template <class T>
T constant_of(const Node& node) {
  if constexpr (std::same_as<T, float>) return node.as_f32();
  if constexpr (std::same_as<T, double>) return node.as_f64();
  return static_cast<T>(node.as_integer());
}

// The row-major position of a point over some axes, and the step to the next point of its row.
Run positions_of(const Row& row, core::AxisSet axes, const core::Problem& problem) {
  Run run{0, 0, row.length};
  for (int axis = 0; axis < problem.rank; ++axis) {
    if ((axes >> axis & 1U) == 0) continue;
    run.offset = run.offset * problem.dims[axis] + row.first[axis];
    run.stride = axis == row.axis ? 1 : run.stride * problem.dims[axis];
  }
  return run;
}

}  // namespace

Interpreter::Interpreter(const Schedule& schedule, void* const* arguments)
    : schedule_(schedule),
      arguments_(arguments),
      batches_(std::make_unique_for_overwrite<std::byte[]>(schedule.problem.nodes.size() * schedule.batch *
                                                           widest)),
      results_(schedule.tables.size()) {
  walks_.reserve(schedule.passes.size() + schedule.paddings.size());
  for (const Pass& pass : schedule.passes) {
    walks_.emplace_back(pass.axes, core::Extents{}, pass.dims);
    if (pass.scattered >= 0) {
      const core::Tensor& table = tensor_at(pass.scatter);
      Cells& cells = cells_[table.is_written() ? table.value : pass.scattered];
      cells.values.resize(elements_of(table));
      cells.is_named.resize(cells.values.size());
    }
    for (const int node : pass.reductions) {
      const std::int64_t bytes = schedule.table_of(node).size * core::size_of(node_at(node).type);
      results_[schedule.table_numbers[node]] =
          Results{std::make_unique_for_overwrite<std::byte[]>(bytes), empty_total(node)};
    }
  }
  for (const Padding& padding : schedule.paddings) walks_.push_back(padding.walk);
  rows_.reserve(schedule.batch);
  if (schedule.problem.has_tables()) elements_.resize(schedule.batch);
}

void Interpreter::run() {
  auto walk = walks_.begin();
  for (const Pass& pass : schedule_.passes) {
    while (!walk->is_done()) {
      take_batch(*walk);
      for (const int node : pass.nodes) evaluate(node);
      if (!pass.reductions.empty()) reduce(pass);
      for (const int tensor : pass.tensors) write(tensor);
      if (pass.scattered < 0) continue;
      tensor_at(pass.scatter).is_written() ? scatter(pass.scattered, pass.scatter)
                                           : note_writers(pass.scattered);
    }
    if (pass.scattered >= 0 && tensor_at(pass.scatter).value == pass.scattered) write_scatter(pass.scatter);
    for (const int node : pass.reductions) {
      for (std::int64_t entry = 0; pass.terms == 0 && entry < schedule_.table_of(node).size; ++entry) {
        finish(node, entry);
      }
      if (node_at(node).kind == Node::Kind::scan) scan(node);
    }
    ++walk;
  }
  for (const Padding& padding : schedule_.paddings) {
    while (!walk->is_done()) write_padding(padding, walk->next());
    ++walk;
  }
}

void Interpreter::take_batch(Walk& walk) {
  rows_.clear();
  for (count_ = 0; count_ < schedule_.batch && !walk.is_done(); count_ += rows_.back().length) {
    rows_.push_back(walk.next(schedule_.batch - count_));
  }
}

// A row runs along a reduced axis, unless all of those have extent 1.
void Interpreter::reduce(const Pass& pass) {
  std::int64_t first = 0;
  for (Row row : rows_) {
    const std::int64_t step = std::min(row.length, pass.terms);
    for (const std::int64_t end = first + row.length; first < end; first += step, ++row.first[row.axis]) {
      terms_taken_ = (terms_taken_ + step) % pass.terms;
      for (const int node : pass.reductions) {
        accumulate(node, first, step);
        if (terms_taken_ == 0) finish(node, schedule_.table_of(node).addressing.offset_of(row.first));
      }
    }
  }
}

Operands Interpreter::operands_of(const Node& node) const {
  Operands operands{};
  for (std::size_t k = 0; k < operands.size(); ++k) {
    operands[k] = k > 0 && node.operands[k] < 0 ? operands[k - 1] : batch_of(node.operands[k]);
  }
  return operands;
}

DType Interpreter::operand_type_of(const Node& node) const {
  return node_at(node.operands[node.operands[2] < 0 ? 0 : 2]).type;
}

void Interpreter::load_batch(int node, DType type, const void* data, const Addressing& addressing) {
  with_value_type(type, [&]<class T>(T) {
    for_each_run(addressing,
                 [&](Run run, std::int64_t before) { load(type, data, run, batch_of<T>(node) + before); });
  });
}

void Interpreter::evaluate(int index) {
  const Node& node = node_at(index);
  switch (node.kind) {
    case Node::Kind::input:
      return load_batch(index, tensor_at(node.tensor()).type, arguments_[node.tensor()],
                        schedule_.addressings[node.tensor()]);
    case Node::Kind::reduction:
    case Node::Kind::scan:
      return load_batch(index, node.type, results_of(index).table.get(),
                        schedule_.table_of(index).addressing);
    case Node::Kind::constant:
      return with_value_type(
          node.type, [&]<class T>(T) { std::fill_n(batch_of<T>(index), count_, constant_of<T>(node)); });
    case Node::Kind::operation:
      return calculate_all(node.op, operand_type_of(node), operands_of(node), batch_of(index), count_);
    case Node::Kind::cast:
      return with_value_type(operand_type_of(node), [&]<class From>(From) {
        with_format(node.cast_type(), [&]<class Format>(Format) {
          const From* values = batch_of<From>(node.operands[0]);
          auto* results = batch_of<decltype(Format::decode({}))>(index);
          for (std::int64_t i = 0; i < count_; ++i) results[i] = Format::decode(Format::encode(values[i]));
        });
      });
    case Node::Kind::index: {
      auto* results = batch_of<std::int64_t>(index);
      for (const Row& row : rows_) {
        const Run run = positions_of(row, node.axis_set(), schedule_.problem);
        for (std::int64_t i = 0; i < run.length; ++i) *results++ = run.offset + i * run.stride;
      }
      return;
    }
    case Node::Kind::extent:
      std::fill_n(batch_of<std::int64_t>(index), count_, count_on(node.axis_set(), schedule_.problem));
      return;
    case Node::Kind::lookup:
    case Node::Kind::inside:
    case Node::Kind::last_writer: return read_table(index);
    case Node::Kind::list:
    case Node::Kind::share:
    case Node::Kind::number:
    case Node::Kind::access: std::fill_n(batch_of<std::int64_t>(index), count_, 0); return;
    case Node::Kind::random: {
      const auto* seeds = batch_of<std::int64_t>(node.operands[0]);
      std::transform(seeds, seeds + count_, batch_of<std::int64_t>(node.operands[1]), batch_of<float>(index),
                     uniform);
      return;
    }
  }
}

std::span<const std::int64_t> Interpreter::elements_named(int list, int tensor) {
  const std::span elements(elements_.data(), count_);
  std::ranges::fill(elements, 0);
  std::int64_t step = 1;
  for (int axis = tensor_at(tensor).table_rank; axis-- > 0; list = node_at(list).operands[1]) {
    const int indices = node_at(list).operands[0];
    const std::int64_t extent = tensor_at(tensor).dims[axis];
    for (std::int64_t i = 0; i < count_; ++i) {
      const auto index = load<std::int64_t>(node_at(indices).type, batch_of(indices), i);
      elements[i] = elements[i] < 0 || index < 0 || index >= extent ? -1 : elements[i] + index * step;
    }
    step *= extent;
  }
  return elements;
}

std::int64_t Interpreter::offset_in(int tensor, std::int64_t element) const {
  return schedule_.addressings[tensor].offset_of(index_at(tensor_at(tensor), element));
}

void Interpreter::read_table(int index) {
  const Node& node = node_at(index);
  const int tensor = node.tensor();
  const std::span elements = elements_named(node.list(), tensor);
  with_value_type(node.type, [&]<class T>(T) {
    std::ranges::transform(elements, batch_of<T>(index), [&](std::int64_t element) {
      if (element < 0 || node.kind == Node::Kind::inside) return static_cast<T>(element >= 0);
      if (node.kind == Node::Kind::last_writer) return static_cast<T>(cells_.at(index).values[element]);
      return load<T>(tensor_at(tensor).type, arguments_[tensor], offset_in(tensor, element));
    });
  });
}

void Interpreter::note_writers(int index) {
  const std::int64_t* element = elements_named(node_at(index).list(), node_at(index).tensor()).data();
  for (const Row& row : rows_) {
    const Run run = positions_of(row, ~core::AxisSet{0}, schedule_.problem);
    for (std::int64_t i = 0; i < run.length; ++i, ++element) {
      if (*element >= 0) cells_.at(index).values[*element] = run.offset + i * run.stride;
    }
  }
}

void Interpreter::scatter(int share, int tensor) {
  const Node& node = node_at(share);
  Cells& cells = cells_.at(tensor_at(tensor).value);
  const std::span elements = elements_named(node.list(), tensor);
  const void* values = batch_of(node.operands[0]);
  for (std::int64_t i = 0; i < count_; ++i) {
    if (elements[i] < 0) continue;
    std::int64_t& cell = cells.values[elements[i]];
    cells.is_named[elements[i]] = true;
    if (core::is_floating(node.type)) {
      const auto value = load<double>(node.type, values, i);
      cell = std::bit_cast<std::int64_t>(node.replaces() ? value : std::bit_cast<double>(cell) + value);
    } else {
      const auto value = static_cast<std::uint64_t>(load<std::int64_t>(node.type, values, i));
      cell = static_cast<std::int64_t>(node.replaces() ? value : value + static_cast<std::uint64_t>(cell));
    }
  }
}

std::optional<Wide> Interpreter::scattered_at(int tensor, std::int64_t element) const {
  const Node& share = node_at(tensor_at(tensor).value);
  const Cells& cells = cells_.at(tensor_at(tensor).value);
  if (share.replaces() && !cells.is_named[element]) return std::nullopt;
  const std::int64_t cell = cells.values[element];
  return core::is_floating(share.type) ? static_cast<Wide>(std::bit_cast<double>(cell))
                                       : static_cast<Wide>(cell);
}

void Interpreter::write_scatter(int tensor) {
  for (std::int64_t element = 0, count = elements_of(tensor_at(tensor)); element < count; ++element) {
    if (const std::optional<Wide> value = scattered_at(tensor, element))
      store(tensor_at(tensor).type, arguments_[tensor], offset_in(tensor, element), *value);
  }
}

Total Interpreter::empty_total(int index) const {
  const Node& node = node_at(index);
  return {reduction_into_table(node), node_at(node.operands[0]).type};
}

void Interpreter::accumulate(int index, std::int64_t first, std::int64_t count) {
  const std::int32_t terms = node_at(index).operands[0];
  const std::int32_t positions = node_at(index).operands[1];
  Total& total = results_of(index).under_way;
  with_value_type(node_at(terms).type, [&]<class T>(T) {
    for (std::int64_t i = first; i < first + count; ++i)
      total.add(static_cast<Wide>(batch_of<T>(terms)[i]),
                positions < 0 ? 0 : batch_of<std::int64_t>(positions)[i]);
  });
}

void Interpreter::finish(int index, std::int64_t entry) {
  Results& results = results_of(index);
  store(node_at(index).type, results.table.get(), entry, results.under_way.result());
  results.under_way = empty_total(index);
}

void Interpreter::scan(int index) {
  const DType type = node_at(index).type;
  std::byte* table = results_of(index).table.get();
  for_each_line(index, [&](Run line) {
    Total total(core::Reduction::sum, type);
    for (std::int64_t entry = line.offset; line.length-- > 0; entry += line.stride) {
      total.add(load<Wide>(type, table, entry), 0);
      store(type, table, entry, total.result());
    }
  });
}

void Interpreter::for_each_line(int index, const std::function<void(Run)>& visit) const {
  const Node& node = node_at(index);
  const Table& table = schedule_.table_of(index);
  if (table.size == 0) return;
  const int axis = std::countr_zero(node.axis_set());
  const std::int64_t length = schedule_.problem.dims[axis];
  core::Extents second{};
  second[axis] = 1;
  const std::int64_t stride = length == 1 ? 1 : table.addressing.offset_of(second);
  for (std::int64_t line = 0; line < table.size / length; ++line) {
    const std::int64_t first = line / stride * stride * length + line % stride;
    visit(node.reduction() == core::Reduction::sum_up_to
              ? Run{first, stride, length}
              : Run{first + (length - 1) * stride, -stride, length});
  }
}

void Interpreter::write(int index) {
  const core::Tensor& tensor = tensor_at(index);
  with_value_type(node_at(tensor.value).type, [&]<class T>(T) {
    for_each_run(schedule_.addressings[index], [&](Run run, std::int64_t before) {
      store(tensor.type, arguments_[index], run, batch_of<T>(tensor.value) + before);
    });
  });
}

void Interpreter::write_padding(const Padding& padding, const Row& row) {
  padding.addressing.for_each_run(row, [&](Run run, std::int64_t) {
    for (std::int64_t i = 0; i < run.length; ++i) {
      store(tensor_at(padding.tensor).type, arguments_[padding.tensor], run.offset + i * run.stride, 0.0F);
    }
  });
}

}  // namespace eltjit::ref
