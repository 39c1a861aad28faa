#include "tools/cli/request.hpp"

#include "core/desc_access.hpp"
#include "core/errors.hpp"
#include "core/operators.hpp"
#include "core/problem.hpp"
#include "tools/cli/expression.hpp"
#include "tools/cli/scanner.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace eltjit::cli {
namespace {

const NamedTensor* find(const std::vector<NamedTensor>& tensors, std::string_view name) {
  const auto found = std::find_if(tensors.begin(), tensors.end(), [&](auto& it) { return it.name == name; });
  return found == tensors.end() ? nullptr : &*found;
}

// The library numbers its tensors, so add their names to what it refuses.
template <class Action>
auto with_legend(const std::vector<NamedTensor>& inputs, const std::vector<NamedTensor>& outputs,
                 Action action) {
  try {
    return action();
  } catch (const Error& error) {
    std::string legend;
    for (const auto& [role, tensors] : {std::pair{"input ", &inputs}, {"output ", &outputs}}) {
      for (std::size_t i = 0; i < tensors->size(); ++i) {
        legend.append(legend.empty() ? "\n  " : ", ").append(role + std::to_string(i) + " is ");
        legend += (*tensors)[i].name;
      }
    }
    core::fail(error.code(), error.what(), legend);
  }
}

using Kind = Statement::Kind;

class Builder {
 public:
  Builder(std::string_view expression, std::span<const std::string> tensors)
      : expression_(expression), statements_(parse_expression(expression)) {
    for (const std::string& text : tensors) {
      NamedTensor tensor = parse_tensor(text);
      if (find(described_, tensor.name) != nullptr) mistake_at(text, 0, tensor.name + " is described twice");
      described_.push_back(std::move(tensor));
    }
    sort_names();
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const std::string& name = described_[i].name;
      if (read_first_.contains(name)) {
        request_.inputs.push_back(described_[i]);
      } else if (!assigned_.contains(name)) {
        mistake_at(tensors[i], 0, name + " is not in the expression");
      }
    }
  }

  Request build() {
    // Only the library knows along which axes a result is constant, so a first program spans the space.
    if (describe_reduced_outputs(make_program())) make_program();
    return std::move(request_);
  }

 private:
  core::Problem make_program() {
    request_.program = Program();
    request_.outputs.clear();
    values_.clear();
    tables_.clear();
    for (const auto& [name, desc, outside] : request_.inputs) {
      if (indexed_.contains(name)) {
        tables_.emplace(*indexed_.find(name), request_.program.table(desc));
      } else {
        values_[name] = request_.program.input(desc, outside);
      }
    }
    for (const Statement& statement : statements_) {
      const std::vector<Value> results = evaluate(statement);
      carry_out(statement, results);
    }
    return with_legend(request_.inputs, request_.outputs,
                       [&] { return core::resolve(request_.program, {}); });
  }

  void carry_out(const Statement& statement, std::span<const Value> results) {
    Program& program = request_.program;
    const Value& value = results.back();
    if (statement.kind == Kind::requirement)
      return program.require(value, std::string(statement.target) + " is false");
    values_[statement.target] = value;
    const NamedTensor* described = find(described_, statement.target);
    if (described == nullptr && read_later_.contains(statement.target)) return;
    const Desc desc = described != nullptr ? described->desc : default_desc(statement, value.type());
    request_.outputs.push_back({std::string(statement.target), desc});
    const std::span indices = results.first(results.size() - 1);
    switch (statement.kind) {
      case Kind::sum: return program.sum(desc, value);
      case Kind::scatter: return program.scatter(desc, indices, value);
      case Kind::scatter_add: return program.scatter_add(desc, indices, value);
      default: return program.output(desc, value);
    }
  }

  // An output that follows from a reduction has extent 1 wherever it is constant. Returns whether any does.
  bool describe_reduced_outputs(const core::Problem& problem) {
    std::vector<bool> is_reduced;
    is_reduced.reserve(problem.nodes.size());
    for (const core::Node& node : problem.nodes) {
      is_reduced.push_back(
          node.kind == core::Node::Kind::reduction ||
          std::ranges::any_of(node.operands, [&](int it) { return it >= 0 && is_reduced[it]; }));
    }
    const std::size_t before = described_.size();
    for (std::size_t i = 0; i < request_.outputs.size(); ++i) {
      const auto& [name, desc, outside] = request_.outputs[i];
      const int value = problem.tensors[request_.inputs.size() + i].value;
      if (find(described_, name) != nullptr || assigned_.at(name)->kind == Kind::sum || !is_reduced[value])
        continue;
      core::Extents dims = problem.dims;
      for (int axis = 0; axis < problem.rank; ++axis) {
        if ((problem.nodes[value].axes >> axis & 1U) == 0) dims[axis] = 1;
      }
      if (dims != problem.dims)
        described_.push_back({name, {desc.type(), std::span(dims).first(problem.rank)}});
    }
    return described_.size() > before;
  }

  void sort_names() {
    for (const Statement& statement : statements_) {
      for (const Step& step : statement.steps) {
        if (const auto* name = std::get_if<std::string_view>(&step.action)) note_read(*name, step.place);
        if (const auto* lookup = std::get_if<Lookup>(&step.action)) note_table(lookup->table, step.place);
      }
      if (statement.kind == Kind::requirement) continue;
      if (statement.kind >= Kind::scatter) note_table(statement.target, statement.place, false);
      if (!assigned_.emplace(statement.target, &statement).second) {
        mistake_at(expression_, statement.place, std::string(statement.target) + " is assigned twice");
      }
    }
  }

  void note_table(std::string_view name, std::size_t place, bool is_read = true) {
    const std::string text(name);
    if (assigned_.contains(name))
      mistake_at(expression_, place, text + " is assigned, so it cannot be indexed");
    if (find(described_, name) == nullptr)
      mistake_at(expression_, place, text + " is not described; add an argument like " + text + "=f32:2x3");
    indexed_.insert(name);
    if (is_read) read_first_.insert(name);
  }

  void note_read(std::string_view name, std::size_t place) {
    const std::string text(name);
    if (const auto assignment = assigned_.find(name); assignment != assigned_.end()) {
      if (const Kind kind = assignment->second->kind; kind != Kind::assignment)
        mistake_at(expression_, place,
                   text + (kind == Kind::sum ? " is a sum" : " is scattered") + ", and cannot be read");
      read_later_.insert(name);
    } else if (find(described_, name) != nullptr) {
      read_first_.insert(name);
    } else if (!constant_named(name)) {
      mistake_at(expression_, place, text + " is not described; add an argument like " + text + "=f32:2x3");
    }
  }

  std::vector<Value> evaluate(const Statement& statement) {
    std::vector<Value> stack;
    for (const Step& step : statement.steps) {
      if (const auto* name = std::get_if<std::string_view>(&step.action)) {
        if (indexed_.contains(*name))
          mistake_at(expression_, step.place, std::string(*name) + " is a table, and needs indices");
        stack.push_back(values_.contains(*name) ? values_.at(*name) : Value(*constant_named(*name)));
      } else if (const auto* constant = std::get_if<Value>(&step.action)) {
        stack.push_back(*constant);
      } else if (const auto* lookup = std::get_if<Lookup>(&step.action)) {
        const auto read = [&, table = tables_.at(lookup->table)](Program&, std::span<const Value> indices) {
          return lookup->outside ? table.at(indices, *lookup->outside) : table.at(indices);
        };
        apply({lookup->indices, read}, step.place, stack);
      } else {
        apply(std::get<Call>(step.action), step.place, stack);
      }
    }
    return stack;
  }

  void apply(const Call& call, std::size_t place, std::vector<Value>& stack) {
    try {
      const Value result = call.apply(request_.program, std::span(stack).last(call.arity));
      stack.resize(stack.size() - call.arity);
      stack.push_back(result);
    } catch (const Error& error) {
      mistake_at(expression_, place, error.what());
    }
  }

  Desc default_desc(const Statement& statement, DType value_type) const {
    if (statement.kind == Kind::sum && core::is_integer(value_type)) return {DType::s64, {}};
    if (statement.kind == Kind::sum) return {value_type == DType::f64 ? DType::f64 : DType::f32, {}};
    const Desc model = whole_space();
    const auto* last = std::get_if<Call>(&statement.steps.back().action);
    if (last != nullptr && last->cast_type) return model.with_type(*last->cast_type);
    // Among floats, a comparison is stored as 1 or 0.
    const DType loaded = core::value_type_of(model.type());
    const bool fits = loaded == value_type || (loaded == DType::f32 && value_type == DType::boolean);
    return fits ? model : model.with_type(value_type);
  }

  // That of the first full-size input; with none, row-major in the first input's type.
  Desc whole_space() const {
    std::vector<NamedTensor> tensors = request_.inputs;
    std::copy_if(described_.begin(), described_.end(), std::back_inserter(tensors),
                 [&](const NamedTensor& tensor) { return !read_first_.contains(tensor.name); });
    std::erase_if(tensors, [&](const NamedTensor& tensor) { return indexed_.contains(tensor.name); });
    // A sum to a scalar is valid in any space, so this program lets the library find the space.
    Program probe;
    for (const NamedTensor& tensor : tensors) probe.input(tensor.desc);
    probe.sum(Desc(DType::f32, {}), 0);
    const core::Problem problem = with_legend(tensors, {}, [&] { return core::resolve(probe, {}); });

    for (std::size_t i = 0; i < tensors.size() && read_first_.contains(tensors[i].name); ++i) {
      if (!problem.tensors[i].is_table() && problem.tensors[i].dims == problem.dims) return tensors[i].desc;
    }
    return {tensors.empty() ? DType::f32 : tensors[0].desc.type(),
            std::span(problem.dims).first(problem.rank)};
  }

  std::string_view expression_;
  std::vector<Statement> statements_;
  std::vector<NamedTensor> described_;
  std::map<std::string_view, const Statement*> assigned_;
  std::set<std::string_view> read_first_;  // Before any assignment: the inputs.
  std::set<std::string_view> read_later_;
  std::set<std::string_view> indexed_;
  std::map<std::string_view, Value> values_;
  std::map<std::string_view, Table> tables_;
  Request request_;
};

std::vector<int> choose_inputs(const std::vector<NamedTensor>& inputs, std::span<const std::string> names) {
  std::vector<int> chosen;
  for (const std::string& spaced : names) {
    Scanner scanner(spaced);
    const std::string_view name = scanner.name();
    if (!scanner.at_end()) core::reject("--gradient: '", spaced, "' is not an input");
    if (name.empty()) continue;
    if (const NamedTensor* input = find(inputs, name)) {
      chosen.push_back(static_cast<int>(input - inputs.data()));
      continue;
    }
    if (name != "all") core::reject("--gradient: ", name, " is not an input");
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (core::is_floating(inputs[i].desc.type())) chosen.push_back(static_cast<int>(i));
    }
  }
  if (chosen.empty()) core::reject("--gradient: there is no floating-point input");
  return chosen;
}

}  // namespace

Request parse_request(std::string_view expression, std::span<const std::string> tensors) {
  return Builder(expression, tensors).build();
}

Request gradient_of(const Request& forward, std::span<const std::string> names) {
  const std::vector<int> chosen = choose_inputs(forward.inputs, names);
  Request backward{with_legend(forward.inputs, {}, [&] { return gradient(forward.program, chosen); }),
                   forward.inputs,
                   {},
                   chosen};
  for (const NamedTensor& output : forward.outputs)
    backward.inputs.push_back({"d" + output.name, output.desc});
  for (const int i : chosen)
    backward.outputs.push_back(
        {"d" + forward.inputs[i].name, detail::DescAccess::before_steps(forward.inputs[i].desc)});
  return backward;
}

}  // namespace eltjit::cli
