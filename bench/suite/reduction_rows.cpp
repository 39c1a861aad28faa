// Softmax and the norms, alone and with their neighbours, forward and backward.
#include "bench/suite/onednn_reductions.hpp"
#include "bench/suite/workload.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace eltjit::bench {
namespace {

// Declares a program's tensors, given the largest one.
class Builder {
 public:
  explicit Builder(const Desc& x) : x_(x) {}

  const Dims& dims() const { return x_.dims(); }
  Value tensor() { return program.input(x_); }
  Value columns() { return program.input({DType::f32, {dims()[1]}}); }
  Value channels() { return program.input({DType::f32, {dims()[1]}, "c"}); }
  void output(const Value& value) { program.output(x_, value); }

  // The space has the channels as two axes: the groups, and the channels of each.
  Value in_groups() { return program.input(x_.split(1, groups)); }
  Value channels_in_groups() { return program.input({DType::f32, {1, groups, dims()[1] / groups, 1, 1}}); }
  void output_in_groups(const Value& value) { program.output(x_.split(1, groups), value); }

  Program program;

 private:
  Desc x_;
};

struct Formula {
  const char* name;
  void (*build)(Builder&);
  std::vector<int> trained;  // The inputs that get a gradient. None, if there is no backward row.
  std::vector<onednn::Way> ways;
  std::vector<Target> forward_targets;
  int outputs = 1;

  Program program(const Desc& x) const {
    Builder builder(x);
    build(builder);
    return builder.program;
  }
};

// Takes a gain, then a bias.
Value affine(const Value& x, Builder& builder, Value (Builder::*parameter)()) {
  const Value scaled = x * (builder.*parameter)();
  return scaled + (builder.*parameter)();
}

void plain_softmax(Builder& b) { b.output(softmax(b.tensor(), {-1})); }

void plain_log_softmax(Builder& b) { b.output(log_softmax(b.tensor(), {-1})); }

// Softmax's backward pass, written by hand.
void softmax_from_result(Builder& b) {
  const Value z = b.tensor();
  const Value dz = b.tensor();
  b.output(z * (dz - reduce_sum(dz * z, {-1})));
}

void plain_layer_norm(Builder& b) {
  b.output(affine(layer_norm(b.tensor(), {-1}, epsilon), b, &Builder::columns));
}

void plain_rms_norm(Builder& b) {
  const Value x = b.tensor();
  b.output(rms_norm(x, {-1}, epsilon) * b.columns());
}

void batch_norm(Builder& b) {
  b.output(relu(affine(layer_norm(b.tensor(), {0, 2, 3}, epsilon), b, &Builder::channels)));
}

void group_norm(Builder& b) {
  b.output_in_groups(
      silu(affine(layer_norm(b.in_groups(), {2, 3, 4}, epsilon), b, &Builder::channels_in_groups)));
}

void scores(Builder& b) {
  const Value x = b.tensor();
  b.output(softmax(x / 8 + b.program.input({DType::f32, {b.dims()[0], 1, 1, b.dims()[3]}}), {-1}));
}

void residual_layer_norm(Builder& b) {
  Value h = b.tensor();
  h += b.columns();
  h += b.tensor();
  b.output(affine(layer_norm(h, {-1}, epsilon), b, &Builder::columns));
}

void residual_rms_norm(Builder& b) {
  Value h = b.tensor();
  h += b.tensor();
  b.output(h);
  b.output(rms_norm(h, {-1}, epsilon) * b.columns());
}

void cross_entropy(Builder& b) {
  const Value logits = b.tensor();
  const Value label = b.program.input({DType::s32, {b.dims()[0], 1}});
  const Value chosen = reduce_sum(select(b.program.index(1) == label, logits, 0), {-1});
  b.program.output({DType::f32, {b.dims()[0], 1}}, logsumexp(logits, {-1}) - chosen);
}

Pass pass_of(OneDnnSteps& steps, const Formula& formula, const Desc& x, bool is_backward,
             std::span<void* const> arguments) {
  const auto take = [&](std::size_t count) {
    const std::span taken = arguments.last(count);
    arguments = arguments.first(arguments.size() - count);
    return Arguments(taken.begin(), taken.end());
  };
  Pass pass{x, {}, {}, {}, {}};
  if (is_backward) {
    pass.d_in = take(formula.trained.size());
    pass.d_out = take(formula.outputs);
    for (int output = 0; output < formula.outputs; ++output) pass.out.push_back(steps.temporary(x.bytes()));
  } else {
    pass.out = take(formula.outputs);
  }
  pass.in = take(arguments.size());
  return pass;
}

// On the row's own layout if `other_layout` is empty. Reference code only counts there.
void add_ways(Comparison& comparison, const Formula& formula, const Desc& x, bool is_backward,
              const std::string& other_layout, const Settings& settings) {
  const core::Problem problem =
      problem_of(is_backward ? gradient(formula.program(x), formula.trained) : formula.program(x));
  // oneDNN saves results of its own.
  Arguments arguments = comparison.arguments();
  const auto gradients = arguments.end() - formula.outputs - std::ssize(formula.trained);
  if (is_backward)
    arguments.erase(gradients - (std::ssize(arguments) - std::ssize(problem.tensors)), gradients);
  Check check(problem, arguments);
  for (const onednn::Way way : formula.ways) {
    std::set<std::string> tried;
    for (const bool post_ops : {true, false}) {
      OneDnnSteps steps(post_ops);
      try {
        way(steps, pass_of(steps, formula, x, is_backward, arguments));
      } catch (const std::exception&) {
        continue;
      }
      std::string detail = steps.implementations();
      if (steps.count() > 1) detail += fmt::format(", {} calls", steps.count());
      const bool is_reference = steps.has_reference_code();
      if (!tried.insert(detail).second || (is_reference && !other_layout.empty())) continue;
      const bool runs =
          !is_reference || count_of(problem.dims, problem.rank) <= settings.max_reference_elements;
      const Job job = runs ? steps.prepare() : Job();
      if (is_backward && (way == onednn::rms_norm || way == onednn::residual_rms_norm)) {
        // oneDNN 3.13 subtracts the mean of dz * gain from dx, as in layer norm. The work is the same.
        comparison.contenders().push_back({onednn_same_name, detail + ", unchecked", job, is_reference});
      } else if (other_layout.empty()) {
        comparison.add(onednn_same_name, detail, job);
        comparison.contenders().back().reference_code = is_reference;
      } else {
        comparison.contenders().push_back(
            check({onednn_best_name, fmt::format("{}, {}", detail, other_layout), job}));
      }
    }
  }
}

// With a layout, oneDNN may take any other instead.
void add_formula(Rows& rows, const Formula& formula, const Dims& dims, DType type = DType::f32,
                 const std::string& layout = "") {
  const Desc x = layout.empty() ? Desc(type, dims) : Desc(type, dims, layout);
  for (const bool is_backward : {false, true}) {
    if (is_backward && formula.trained.empty()) break;
    std::string kind = is_backward || formula.trained.empty() ? "backward" : "forward";
    if (!layout.empty()) kind += "/" + layout;
    Workload workload{name_of(dims, "reductions", formula.name, kind), formula.program(x),
                      formula.forward_targets};
    if (is_backward) {
      const Derivative derivative = differentiate(workload.program, formula.trained);
      workload.program = derivative.backward;
      workload.targets = {targets::backward};
      workload.prepare = [forward = derivative.forward](const Arguments& arguments) {
        compile(forward).run(std::span(arguments).first(problem_of(forward).tensors.size()));
      };
    }
    if (formula.build == cross_entropy) workload.placements[1].positive = true;
    workload.one_thread = x.bytes() < 1 << 20 || x.bytes() > 16 << 20;
    workload.onednn = [=](Comparison& comparison, const Settings& settings) {
      add_ways(comparison, formula, x, is_backward, "", settings);
      for (const char* other : {"nChw16c", "nhwc", "nchw"}) {
        if (!layout.empty() && other != layout)
          add_ways(comparison, formula, {type, dims, other}, is_backward, other, settings);
      }
    };
    add(rows, workload);
  }
}

void add_tuples(Rows& rows) {
  const Desc x(DType::f32, {128, 768});
  const auto add_row = [&](const char* name, auto reduce, int axis, const Desc& z) {
    Program program;
    program.output(z, reduce(program.input(x), axis));
    add(rows, {.name = name_of(x.dims(), "reductions", name),
               .program = program,
               .targets = {targets::tuples},
               .only_limit = true});
  };
  add_row("variance", variance, 1, {DType::f32, {128, 1}});
  add_row("argmax", argmax, 1, {DType::s64, {128, 1}});
  add_row("cumsum-of-rows", cumsum, 1, x);
  add_row("cumsum-of-columns", cumsum, 0, x);
  const Desc square(DType::f32, {64, 64});
  for (const int steps : {20, 40}) {
    Program sinkhorn;
    Value logits = sinkhorn.input(square);
    for (int step = 0; step < steps; ++step) logits -= logsumexp(logits, step % 2);
    sinkhorn.output(square, logits);
    add(rows, {.name = fmt::format("reductions/sinkhorn/{}-steps", steps),
               .program = sinkhorn,
               .only_limit = true});
  }
}

}  // namespace

void add_reduction_rows(Rows& rows) {
  add_tuples(rows);
  for (const Formula& formula : std::vector<Formula>{
           {"softmax", plain_softmax, {0}, {onednn::softmax}, {targets::softmax}},
           {"log-softmax", plain_log_softmax, {0}, {onednn::log_softmax}, {targets::softmax}},
           {"layer-norm", plain_layer_norm, {0, 1, 2}, {onednn::layer_norm}, {targets::row_norms}},
           {"rms-norm", plain_rms_norm, {0, 1}, {onednn::rms_norm}, {targets::row_norms}}}) {
    for (const Dims& dims :
         {Dims{12, 128}, {4, 4096}, {128, 768}, {1536, 128}, {1024, 768}, {512, 4096}, {2048, 4096}})
      add_formula(rows, formula, dims);
  }
  const Formula from_result{
      "softmax-from-result", softmax_from_result, {}, {onednn::softmax_from_result}, {}};
  for (const Dims& dims : {Dims{12, 128}, {1536, 128}, {512, 4096}}) add_formula(rows, from_result, dims);

  const Formula batch{
      "batch-norm-relu", batch_norm, {0, 1, 2}, {onednn::batch_norm}, {targets::channel_norms}};
  const Formula group{"group-norm-silu",
                      group_norm,
                      {0, 1, 2},
                      {onednn::group_norm, onednn::group_norm_by_rows},
                      {targets::channel_norms}};
  for (const char* layout : {"nChw16c", "nhwc"}) {
    for (const Dims& dims : {Dims{8, 64, 14, 14}, {8, 128, 28, 28}, {32, 256, 28, 28}})
      add_formula(rows, batch, dims, DType::f32, layout);
    for (const Dims& dims : {Dims{1, 512, 16, 16}, {2, 256, 32, 32}, {4, 512, 56, 56}})
      add_formula(rows, group, dims, DType::f32, layout);
  }

  const Formula attention{"scores", scores, {0}, {onednn::scores, onednn::scores_by_scale}, {}};
  for (const Dims& dims : {Dims{1, 12, 64, 64}, {8, 12, 128, 128}}) add_formula(rows, attention, dims);
  const Formula layer{
      "residual-layer-norm", residual_layer_norm, {0, 1, 3, 4}, {onednn::residual_layer_norm}, {}};
  for (const Dims& dims : {Dims{32, 768}, {1024, 768}}) add_formula(rows, layer, dims);
  const Formula rms{"residual-rms-norm-bf16", residual_rms_norm, {0, 2}, {onednn::residual_rms_norm}, {}, 2};
  for (const Dims& dims : {Dims{4, 4096}, {512, 4096}}) add_formula(rows, rms, dims, DType::bf16);
  const Formula loss{"cross-entropy", cross_entropy, {0}, {onednn::cross_entropy}, {}};
  for (const Dims& dims : {Dims{64, 1000}, {64, 32000}}) add_formula(rows, loss, dims);
}

}  // namespace eltjit::bench
