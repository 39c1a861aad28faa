// Any program, through its gradients, to machine code for both ISAs.
#include "core/operators.hpp"
#include "core/problem.hpp"
#include "jit/generate.hpp"
#include "tests/fuzz/fuzzing.hpp"

#include <bit>
#include <numeric>

namespace eltjit::fuzz {
namespace {

using Numbers = std::vector<std::int64_t>;

Desc any_strided(Source& source, DType type, const Numbers& dims, const std::string& order) {
  Numbers strides(dims.size());
  std::uint64_t stride = 1;  // It may wrap around.
  for (auto letter = order.rbegin(); letter != order.rend(); ++letter) {
    if (source.ConsumeBool()) stride += any_number(source) - std::uint64_t{2};
    strides[*letter - 'a'] = static_cast<std::int64_t>(stride);
    stride *= dims[*letter - 'a'];
  }
  return Desc::strided(type, dims, strides);
}

// Mostly one that fits the space, so that programs get as far as the generator.
Desc any_desc(Source& source, Numbers dims, bool broadcasts) {
  const DType type = any_enumerator(source, core::types.back().type);
  const unsigned unit_axes = broadcasts ? source.ConsumeIntegral<std::uint8_t>() : 0;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    if ((unit_axes >> axis & 1U) != 0) dims[axis] = 1;
  }
  if (dims.empty()) return {type, dims};

  std::string tag = std::string("abcdefgh").substr(0, dims.size());
  const auto any_axis = [&] { return source.ConsumeIntegralInRange<std::size_t>(0, dims.size() - 1); };
  while (source.ConsumeBool()) std::swap(tag[dims.size() - 1], tag[any_axis()]);
  const int form = source.ConsumeIntegralInRange(0, 7);
  if (form == 5) return any_strided(source, type, dims, tag);
  if (form > 5) {
    const std::size_t first = any_axis();
    const Desc lower{type, std::span(dims).subspan(first)};
    return form == 6 ? lower : lower.at_axis(static_cast<int>(first));
  }
  for (int block = 0; block < form; ++block) {
    tag += std::to_string(source.PickValueInArray({16, 8, 4, 32, 2, 1, 3, 6, 64, 1000}));
    tag += static_cast<char>('a' + any_axis());
  }
  return {type, dims, tag};
}

// The last axes of the space become places within windows, which mostly are as many as the space needs.
Desc any_windows(Source& source, const Numbers& space) {
  const auto taps = source.ConsumeIntegralInRange<std::size_t>(0, space.size() / 2);
  const std::size_t rank = space.size() - taps;
  Desc desc = any_desc(source, {space.begin(), space.begin() + static_cast<int>(rank)}, true);
  for (std::size_t tap = 0; tap < taps; ++tap) {
    const int axis = static_cast<int>(rank - taps + tap);
    const std::int64_t size = space[rank + tap];
    const std::int64_t before = source.ConsumeBool() ? size / 2 : any_number(source);
    const std::int64_t after = source.ConsumeBool() ? size - size / 2 - 1 : any_number(source);
    desc = desc.pad(axis, before, after).window(axis, size, source.ConsumeBool() ? 1 : any_number(source));
  }
  return desc;
}

Program any_program(Source& source) {
  Numbers space(source.ConsumeIntegralInRange(0, max_rank));
  for (std::int64_t& extent : space) extent = any_extent_or_stride(source);
  Program program;
  std::vector<Value> values{program.input(any_desc(source, space, false))};
  const auto any_value = [&] {
    return values[values.size() - 1 - source.ConsumeIntegral<std::uint8_t>() % values.size()];
  };
  const auto add_operation = [&] {
    const Op op = any_enumerator(source, core::operators().back().op);
    std::vector<Value> operands(op <= core::operators().back().op ? core::operator_of(op).arity() : 1);
    for (Value& operand : operands) operand = any_value();
    values.push_back(call(op, operands));
  };
  const auto add_reduction = [&] {
    std::vector<int> axes(source.ConsumeIntegralInRange(0, 3));
    for (int& axis : axes) axis = source.ConsumeIntegralInRange(-2, 4);
    const auto reduce = source.PickValueInArray({reduce_sum, reduce_max, reduce_min, mean, softmax, logsumexp,
                                                 variance, argmax, argmin, reduce_prod, reduce_any, cumsum});
    values.push_back(source.ConsumeBool() ? reduce(any_value(), axes) : layer_norm(any_value(), axes, 1e-5));
  };
  const auto any_table = [&] {
    Numbers dims(source.ConsumeIntegralInRange(0, 3));
    for (std::int64_t& extent : dims) extent = any_extent_or_stride(source);
    return any_desc(source, dims, false);
  };
  const auto indices_for = [&](const Desc& table) {
    std::vector<Value> indices(table.dims().size());
    for (Value& index : indices) index = source.ConsumeBool() ? any_value() : cast(any_value(), DType::s32);
    return indices;
  };
  const auto add_lookup = [&] {
    const Desc desc = any_table();
    const Table table = program.table(desc);
    values.push_back(source.ConsumeBool() ? table.at(indices_for(desc))
                                          : table.at(indices_for(desc), any_value()));
  };
  const auto add_scatter = [&] {
    const Desc desc = any_table();
    (program.*(source.ConsumeBool() ? &Program::scatter : &Program::scatter_add))(desc, indices_for(desc),
                                                                                  any_value());
  };
  // A refused step must leave the program sound.
  for (int step = 0; (step = source.ConsumeIntegralInRange(0, 21)) != 0;) {
    accepted([&] {
      switch (step) {
        case 1: values.push_back(program.input(any_desc(source, space, true))); break;
        case 2: values.emplace_back(std::bit_cast<float>(source.ConsumeIntegral<std::uint32_t>())); break;
        case 3: program.output(any_desc(source, space, false), any_value()); break;
        case 4: program.sum(any_desc(source, space, true), any_value()); break;
        case 5: values.push_back(Program().input({DType::f32, {}})); break;
        case 6: values.emplace_back(source.ConsumeIntegral<std::int64_t>()); break;
        case 7: values.emplace_back(std::bit_cast<double>(source.ConsumeIntegral<std::uint64_t>())); break;
        case 8: values.push_back(cast(any_value(), any_enumerator(source, core::types.back().type))); break;
        case 9: values.push_back(program.index(source.ConsumeIntegralInRange(-2, 4))); break;
        case 10: values.push_back(program.uniform(any_value())); break;
        case 11: add_reduction(); break;
        case 12: add_lookup(); break;
        case 13: add_scatter(); break;
        case 14: program.require(any_value(), "it is false"); break;
        case 15:
          values.push_back(program.input(any_windows(source, space), source.ConsumeIntegral<std::int8_t>()));
          break;
        default: add_operation();
      }
    });
  }
  program.sum(any_desc(source, space, source.ConsumeBool()), values.back());
  return program;
}

bool blocks_divide(const core::Problem& problem) {
  std::vector<std::pair<int, std::int64_t>> cuts;
  for (const core::Tensor& tensor : problem.tensors) {
    if (tensor.is_table() && !tensor.blocks.empty()) return false;  // A window may cut them.
    core::Extents inner;
    inner.fill(1);
    for (auto block = tensor.blocks.rbegin(); block != tensor.blocks.rend(); ++block) {
      cuts.emplace_back(block->axis, inner[block->axis] *= block->size);
    }
  }
  for (const auto& [axis, size] : cuts) {
    for (const auto& [other_axis, other] : cuts) {
      if (axis == other_axis && std::gcd(size, other) != std::min(size, other)) return false;
    }
  }
  return true;
}

}  // namespace

void try_input(Source& source) {
  const jit::Target target{source.ConsumeBool() ? jit::Isa::avx512 : jit::Isa::avx2};
  const Options options{{}, any_enumerator(source, Accuracy::native), any_enumerator(source, Ties::split)};
  const int derivatives = source.ConsumeIntegralInRange(0, 2);
  std::vector<int> chosen(source.ConsumeIntegralInRange(0, 3));
  for (int& input : chosen) input = source.ConsumeIntegralInRange(-1, 4);

  Program program = any_program(source);
  for (int order = 0; order < derivatives; ++order) {
    if (source.ConsumeBool()) {
      program = gradient(program, chosen);
    } else {
      const Derivative derivative = differentiate(program, chosen);
      program = source.ConsumeBool() ? derivative.forward : derivative.backward;
    }
  }
  const core::Problem problem = core::resolve(program, options);
  const bool generated =
      accepted([&] { require(jit::generate(problem, target).code_size > 0, "a kernel has code"); });
  require(generated || !blocks_divide(problem), "only blocks that do not divide each other fall back");
}

}  // namespace eltjit::fuzz
