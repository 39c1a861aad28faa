#include "jit/plan/translate.hpp"

#include "core/graph.hpp"
#include "core/reductions.hpp"
#include "core/types.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

using core::Node;
using core::Reduction;
using Kind = Node::Kind;

bool is_position(const Node& node) {
  return node.reduction() == Reduction::argmax || node.reduction() == Reduction::argmin;
}

bool is_product(core::Builder& nodes, const Value& value) {
  const Node& node = nodes[nodes.node(value)];
  return node.kind == Kind::operation && node.op == Op::mul && core::is_floating(node.type);
}

}  // namespace

Whole::Whole(const core::Problem& problem, Unknowns* unknowns)
    : problem(problem),
      space(space_of(problem, unknowns)),
      ranges(core::ranges_of(problem)),
      forms(affine_forms(problem, space, ranges)) {
  for (Tensor& tensor : argument_tensors(problem, unknowns)) {
    const core::Tensor& given = problem.tensors[tensor.argument];
    // Only an input that spans the space can be replaced in place.
    tensor.is_steady = !given.is_written() && (given.is_table() || given.dims != problem.dims);
    memories.push_back({std::move(tensor), dims_of(given, space), &given});
  }
}

bool can_unroll(const Node& node, AxisSet taps) {
  return node.kind == Kind::reduction &&
         (node.reduction() <= Reduction::min || (is_position(node) && is_within(node.axis_set(), taps)));
}

Value plus_term(core::Builder& nodes, const Value& sum, const Value& term) {
  if (!is_product(nodes, term)) return sum + term;
  const auto [x, y, z] = nodes[nodes.node(term)].operands;
  return fma(nodes.value(x), nodes.value(y), sum);
}

Translator::Translator(const Whole& whole, PartBuilder& part, AxisSet taps, const Temporaries& temporaries,
                       bool is_shifted)
    : whole_(whole),
      part_(part),
      taps_(taps),
      temporaries_(temporaries),
      is_shifted_(is_shifted),
      forms_(1) {}

Point Translator::unmoved() const {
  Point point;
  for_each_member(part_.space().axes, [&](int axis) { point[axis] = Affine::along(axis); });
  return point;
}

Translator::Key Translator::key_of(std::int32_t node, const Point& point) {
  Key key{node, {}};
  for_each_member(whole_.node(node).axes, [&](int axis) {
    key.second[axis] = static_cast<std::int32_t>(std::ranges::find(forms_, point[axis]) - forms_.begin());
    if (key.second[axis] == std::ssize(forms_)) forms_.push_back(point[axis]);
  });
  return key;
}

// One that is not translated yet gives a stand-in, and its user is tried again.
Value Translator::operand(std::int32_t node, const Point& point) {
  const Key key = key_of(node, point);
  if (const auto found = values_.find(key); found != values_.end()) return found->second;
  pending_.push_back(key);
  lacks_operand_ = true;
  return {};
}

Value Translator::value(std::int32_t node, const Point& point) {
  operand(node, point);
  while (!pending_.empty()) {
    const Key key = pending_.back();
    if (values_.contains(key)) {
      pending_.pop_back();
      continue;
    }
    Point at;
    std::ranges::transform(key.second, at.begin(), [&](std::int32_t form) { return forms_[form]; });
    lacks_operand_ = false;
    if (const std::optional<Value> made = translate(key.first, at)) values_.emplace(key, *made);
  }
  return operand(node, point);
}

Coordinates Translator::coordinates(const Memory& memory, const Point& point) const {
  Coordinates all;
  for (int axis = 0; axis < max_rank; ++axis)
    all[axis].form = contains(memory.tensor.axes, axis) ? point[axis] : Affine();
  return all;
}

Coordinates Translator::listed(std::int32_t list, const Point& point) {
  Coordinates all;
  for (Coordinate& coordinate : all) coordinate.form = Affine();
  auto* coordinate = all.begin();
  for (const std::int32_t index : core::indices_of(whole_.problem.nodes, list)) {
    if (const std::optional<Affine>& form = whole_.forms[index]) {
      coordinate->form->offset = form->offset;
      for_each_member(form->axes(), [&](int axis) { coordinate->form->add(point[axis], form->steps[axis]); });
    } else {
      // A range holds only for the points that the whole problem has.
      *coordinate = {{}, operand(index, point), is_shifted_ ? core::WholeRange{} : whole_.ranges[index]};
    }
    ++coordinate;
  }
  return all;
}

Coordinates Translator::coordinates(std::int32_t list, const Point& point) {
  for (const std::int32_t index : core::indices_of(whole_.problem.nodes, list)) {
    if (!whole_.forms[index]) value(index, point);
  }
  return listed(list, point);
}

Value Translator::position(AxisSet axes, const Point& point) {
  const Space& space = whole_.space;
  bool is_unmoved = true;
  Affine form;  // Of the axes whose steps are constants.
  std::optional<Value> rest;
  for_each_member(axes, [&](int axis) {
    is_unmoved =
        is_unmoved && point[axis] == Affine::along(axis) && space.dims[axis] == part_.space().dims[axis];
  });
  if (is_unmoved) return part_.nodes().value({.kind = Kind::index, .type = DType::s64, .payload = axes});
  for_each_member(axes, [&](int axis) {
    const Size step = space.points(axes & ~(only(axis + 1) - 1));
    if (step.is_constant()) return form.add(point[axis], step.constant());
    const Value term = part_.value_of(point[axis]) * part_.number(step);
    rest = rest ? *rest + term : term;
  });
  return rest ? *rest + part_.value_of(form) : part_.value_of(form);
}

std::optional<Value> Translator::read_table(std::int32_t id, const Point& point) {
  const Node& node = whole_.node(id);
  const Coordinates at = listed(node.list(), point);
  if (lacks_operand_) return {};
  const Memory& memory =
      node.kind == Kind::last_writer ? *temporaries_.at(id) : whole_.memories[node.tensor()];
  const Address address = part_.address(memory, at);
  const Value zero = part_.number(0, node.type);
  return part_.choose(
      address, node.kind == Kind::inside ? part_.number(1, node.type) : part_.load(memory, address), zero);
}

// A choice by whether indices are inside needs no test where the loops can tell.
std::optional<Value> Translator::choose(const Node& selection, const Point& point) {
  const Node& condition = whole_.node(selection.operands[0]);
  const Node& chosen = whole_.node(selection.operands[1]);
  const bool is_its_element = chosen.kind == Kind::lookup && chosen.tensor() == condition.tensor() &&
                              chosen.list() == condition.list();
  const Coordinates at = listed(condition.list(), point);
  const Value inside = is_its_element ? Value() : operand(selection.operands[1], point);
  const Value outside = operand(selection.operands[2], point);
  if (lacks_operand_) return {};
  const Memory& memory = whole_.memories[condition.tensor()];
  const Address address = part_.address(memory, at);
  return part_.choose(address, is_its_element ? part_.load(memory, address) : inside, outside);
}

// The terms are in row-major order. Products go in one chain. Anything else is combined along the first axes
// first, since neighbouring windows share those results.
Value Translator::combine(const Node& node, std::vector<Value> terms, std::span<const Value> positions) {
  const Reduction how = node.reduction();
  if (is_position(node)) {
    Node extreme = node;
    extreme.payload =
        node.axis_set() | Node::payload_of(how == Reduction::argmax ? Reduction::max : Reduction::min);
    const Value best = combine(extreme, terms, {});
    Value found = positions.back();
    for (std::size_t tap = terms.size() - 1; tap-- > 0;) {
      const Value is_best = terms[tap] == best;
      found =
          select(core::is_floating(best.type()) ? is_best | call(Op::ne, {terms[tap], terms[tap]}) : is_best,
                 positions[tap], found);
    }
    return found;
  }
  if (how == Reduction::sum && is_product(part_.nodes(), terms[0])) {
    for (std::size_t tap = 1; tap < terms.size(); ++tap)
      terms[0] = plus_term(part_.nodes(), terms[0], terms[tap]);
    return terms[0];
  }
  const Op op = how == Reduction::sum ? Op::add : how == Reduction::max ? Op::max : Op::min;
  for_each_member(node.axis_set() & taps_, [&](int axis) {
    const std::size_t left = terms.size() / whole_.space.dims[axis].constant();
    for (std::size_t tap = left; tap < terms.size(); ++tap)
      terms[tap % left] = call(op, {terms[tap % left], terms[tap]});
    terms.resize(left);
  });
  return terms[0];
}

std::optional<Value> Translator::reduce(const Node& node, Point point) {
  const AxisSet looped = node.axis_set() & ~taps_;
  for_each_member(looped, [&](int axis) { point[axis] = Affine::along(axis); });
  std::vector<Value> terms;
  std::vector<Value> positions;
  for_each_tap(whole_.space, node.axis_set() & taps_, point, [&](const Point& tap) {
    terms.push_back(operand(node.operands[0], tap));
    if (node.operands[1] >= 0) positions.push_back(operand(node.operands[1], tap));
  });
  if (lacks_operand_) return {};
  Value term = terms.size() == 1 ? terms[0] : combine(node, terms, positions);
  if (looped == 0) return term;
  core::Builder& nodes = part_.nodes();
  return nodes.value({.kind = node.kind,
                      .type = node.type,
                      .operands = {nodes.node(term), positions.empty() ? -1 : nodes.node(positions[0]), -1},
                      .payload = node.payload & ~std::uint64_t{taps_}});
}

std::optional<Value> Translator::translate(std::int32_t id, const Point& point) {
  Node node = whole_.node(id);
  if (node.reads_table()) return read_table(id, point);
  if (node.kind == Kind::input || temporaries_.contains(id)) {
    const Memory& memory = temporaries_.contains(id) ? *temporaries_.at(id) : whole_.memories[node.tensor()];
    return cast(part_.load(memory, part_.address(memory, coordinates(memory, point))), node.type);
  }
  if (node.combines_points()) return reduce(node, point);
  if (node.kind == Kind::index) return position(node.axis_set(), point);
  if (node.kind == Kind::extent) return part_.number(whole_.space.points(node.axis_set()));
  if (node.kind == Kind::number) return part_.number(whole_.space.size_of(node.run_time_number()));
  if (node.kind == Kind::operation && node.op == Op::select &&
      whole_.node(node.operands[0]).kind == Kind::inside)
    return choose(node, point);

  node.axes = 0;
  for (std::int32_t& it : node.operands) it = it < 0 ? it : part_.nodes().node(operand(it, point));
  if (lacks_operand_) return {};
  return part_.nodes().value(node.kind == Kind::cast ? part_.nodes().cast(node.operands[0], node.cast_type())
                                                     : part_.nodes().append(node));
}

}  // namespace eltjit::jit
