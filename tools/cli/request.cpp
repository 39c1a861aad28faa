#include "tools/cli/request.hpp"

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
    for (const NamedTensor& input : request_.inputs) values_[input.name] = request_.program.input(input.desc);
    for (const Statement& statement : statements_) {
      const Value value = values_[statement.target] = evaluate(statement);
      const NamedTensor* described = find(described_, statement.target);
      if (described == nullptr && read_later_.contains(statement.target)) continue;
      const Desc desc = described != nullptr ? described->desc
                        : statement.is_sum   ? Desc(DType::f32, {})
                                             : whole_space();
      request_.outputs.push_back({std::string(statement.target), desc});
      statement.is_sum ? request_.program.sum(desc, value) : request_.program.output(desc, value);
    }
    with_legend(request_.inputs, request_.outputs, [&] { return core::resolve(request_.program, {}); });
    return std::move(request_);
  }

 private:
  void sort_names() {
    for (const Statement& statement : statements_) {
      for (const Step& step : statement.steps) {
        if (const auto* name = std::get_if<std::string_view>(&step.action)) note_read(*name, step.place);
      }
      if (!assigned_.emplace(statement.target, &statement).second) {
        mistake_at(expression_, statement.place, std::string(statement.target) + " is assigned twice");
      }
    }
  }

  void note_read(std::string_view name, std::size_t place) {
    const std::string text(name);
    if (const auto assignment = assigned_.find(name); assignment != assigned_.end()) {
      if (assignment->second->is_sum) mistake_at(expression_, place, text + " is a sum, and cannot be read");
      read_later_.insert(name);
    } else if (find(described_, name) != nullptr) {
      read_first_.insert(name);
    } else {
      mistake_at(expression_, place, text + " is not described; add an argument like " + text + "=f32:2x3");
    }
  }

  Value evaluate(const Statement& statement) const {
    std::vector<Value> stack;
    for (const Step& step : statement.steps) {
      if (const auto* name = std::get_if<std::string_view>(&step.action)) {
        stack.push_back(values_.at(*name));
      } else if (const auto* constant = std::get_if<float>(&step.action)) {
        stack.emplace_back(*constant);
      } else {
        apply(std::get<Op>(step.action), step.place, stack);
      }
    }
    return stack.back();
  }

  void apply(Op op, std::size_t place, std::vector<Value>& stack) const {
    const std::size_t first = stack.size() - core::operator_of(op).arity;
    try {
      stack[first] = call(op, std::span(stack).subspan(first));
    } catch (const Error& error) {
      mistake_at(expression_, place, error.what());
    }
    stack.resize(first + 1);
  }

  // That of the first full-size input; with none, row-major in the first input's type.
  Desc whole_space() const {
    std::vector<NamedTensor> tensors = request_.inputs;
    std::copy_if(described_.begin(), described_.end(), std::back_inserter(tensors),
                 [&](const NamedTensor& tensor) { return !read_first_.contains(tensor.name); });
    // A sum to a scalar is valid in any space, so this program lets the library find the space.
    Program probe;
    for (const NamedTensor& tensor : tensors) probe.input(tensor.desc);
    probe.sum(Desc(DType::f32, {}), 0);
    const core::Problem problem = with_legend(tensors, {}, [&] { return core::resolve(probe, {}); });

    for (std::size_t i = 0; i < request_.inputs.size(); ++i) {
      if (problem.tensors[i].dims == problem.dims) return tensors[i].desc;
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
  std::map<std::string_view, Value> values_;
  Request request_;
};

std::vector<int> choose_inputs(const std::vector<NamedTensor>& inputs, std::span<const std::string> names) {
  std::vector<int> chosen;
  for (const std::string& name : names) {
    if (const NamedTensor* input = find(inputs, name)) {
      chosen.push_back(static_cast<int>(input - inputs.data()));
      continue;
    }
    if (name != "all") core::reject("--gradient: ", name, " is not an input");
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const DType type = inputs[i].desc.type();
      if (type != DType::s8 && type != DType::u8) chosen.push_back(static_cast<int>(i));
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
    backward.outputs.push_back({"d" + forward.inputs[i].name, forward.inputs[i].desc});
  return backward;
}

}  // namespace eltjit::cli
