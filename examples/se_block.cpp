// A squeeze-and-excitation bottleneck block of SE-ResNet-50, for inference. oneDNN does the convolutions and
// the pooling in whichever layout it likes. The block's tail, relu(branch * sigmoid(gate) + skip), is done
// twice on oneDNN's own buffers: by oneDNN's primitives, and by one eltjit kernel. The program compares and
// times both.
//
// usage: se_block [batch]
#include <eltjit/dnnl.hpp>
#include <eltjit/eltjit.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <span>
#include <unordered_map>
#include <vector>

namespace {

using dnnl::algorithm;
using dnnl::memory;
using Tag = memory::format_tag;
constexpr auto f32 = memory::data_type::f32;
constexpr auto inference = dnnl::prop_kind::forward_inference;

// A list of oneDNN primitives to be run in turn.
class Network {
 public:
  explicit Network(dnnl::engine engine) : engine_(std::move(engine)), stream_(engine_) {}

  memory random_tensor(const memory::desc& desc, float scale) {
    memory tensor(desc, engine_);
    std::uniform_real_distribution<float> uniform(-scale, scale);
    std::generate_n(static_cast<float*>(tensor.get_data_handle()), desc.get_size() / sizeof(float),
                    [&] { return uniform(random_); });
    return tensor;
  }

  // With `any` as the layout of `source`, its src_desc() is the layout that oneDNN prefers.
  dnnl::convolution_forward::primitive_desc describe_convolution(const memory::desc& source,
                                                                 const memory::dims& dims,
                                                                 memory::dim outputs, memory::dim size,
                                                                 bool relu) const {
    const memory::desc weights({outputs, dims[1], size, size}, f32, Tag::any);
    const memory::desc result({dims[0], outputs, dims[2], dims[3]}, f32, Tag::any);
    const memory::dims padding{size / 2, size / 2};
    return describe<dnnl::convolution_forward>(relu ? then_relu() : dnnl::post_ops(), inference,
                                               algorithm::convolution_direct, source, weights, result,
                                               memory::dims{1, 1}, padding, padding);
  }

  memory convolution(const memory& source, memory::dim outputs, memory::dim size, bool relu) {
    const memory::dims dims = dims_of(source);
    const auto desc = describe_convolution(source.get_desc(), dims, outputs, size, relu);
    const auto fan_in = static_cast<float>(dims[1] * size * size);
    const memory weights = random_tensor(desc.weights_desc(), std::sqrt(6 / fan_in));
    return add(desc, {{DNNL_ARG_SRC, source}, {DNNL_ARG_WEIGHTS, weights}});
  }

  memory average(const memory& source) {
    const memory::dims dims = dims_of(source);
    const memory::dims zeros{0, 0};
    const memory::desc result({dims[0], dims[1], 1, 1}, f32, Tag::any);
    return add(describe<dnnl::pooling_forward>({}, inference, algorithm::pooling_avg_include_padding,
                                               source.get_desc(), result, memory::dims{1, 1},
                                               memory::dims{dims[2], dims[3]},
#if DNNL_VERSION_MAJOR >= 3
                                               zeros,
#endif
                                               zeros, zeros),
               {{DNNL_ARG_SRC, source}});
  }

  // oneDNN's best: a sigmoid of the small tensor, then one product with the sum and the relu as post-ops.
  memory tail(const memory& branch, const memory& gate, const memory& skip) {
    const memory scale = add(describe<dnnl::eltwise_forward>({}, inference, algorithm::eltwise_logistic,
#if DNNL_VERSION_MAJOR >= 3
                                                             gate.get_desc(),
#endif
                                                             gate.get_desc(), 0.0F, 0.0F),
                             {{DNNL_ARG_SRC, gate}});
    dnnl::post_ops add_skip;
    add_skip.append_binary(algorithm::binary_add, skip.get_desc());
    return add(describe<dnnl::binary>(then_relu(add_skip), algorithm::binary_mul, branch.get_desc(),
                                      scale.get_desc(), branch.get_desc()),
               {{DNNL_ARG_SRC_0, branch},
                {DNNL_ARG_SRC_1, scale},
                {DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, skip}});
  }

  void run() {
    for (const auto& [primitive, arguments] : steps_) primitive.execute(stream_, arguments);
    stream_.wait();
  }

 private:
  using Arguments = std::unordered_map<int, memory>;

  static memory::dims dims_of(const memory& tensor) {
    const eltjit::Dims dims = eltjit::from_dnnl(tensor.get_desc()).dims();
    return {dims.begin(), dims.end()};
  }

  static dnnl::post_ops then_relu(dnnl::post_ops post_ops = {}) {
#if DNNL_VERSION_MAJOR >= 3
    post_ops.append_eltwise(algorithm::eltwise_relu, 0, 0);
#else
    post_ops.append_eltwise(1, algorithm::eltwise_relu, 0, 0);
#endif
    return post_ops;
  }

  template <class Primitive, class... Parameters>
  typename Primitive::primitive_desc describe(const dnnl::post_ops& post_ops,
                                              const Parameters&... parameters) const {
    dnnl::primitive_attr attributes;
    attributes.set_post_ops(post_ops);
#if DNNL_VERSION_MAJOR >= 3
    return {engine_, parameters..., attributes};
#else
    return {typename Primitive::desc(parameters...), attributes, engine_};
#endif
  }

  memory add(const dnnl::primitive_desc& desc, Arguments arguments) {
    memory result(desc.dst_desc(0), engine_);
    arguments.emplace(DNNL_ARG_DST, result);
    steps_.emplace_back(dnnl::primitive(desc), std::move(arguments));
    return result;
  }

  dnnl::engine engine_;
  dnnl::stream stream_;
  std::vector<std::pair<dnnl::primitive, Arguments>> steps_;
  std::minstd_rand random_;
};

// All that eltjit adds to the network. The gate is NxCx1x1, so it broadcasts with no placement.
eltjit::Kernel fuse_tail(const memory& branch, const memory& gate, const memory& skip, const memory& result) {
  eltjit::Program program;
  const eltjit::Value x = program.input(eltjit::from_dnnl(branch.get_desc()));
  const eltjit::Value s = program.input(eltjit::from_dnnl(gate.get_desc()));
  const eltjit::Value identity = program.input(eltjit::from_dnnl(skip.get_desc()));
  program.output(eltjit::from_dnnl(result.get_desc()), relu(x * sigmoid(s) + identity));
  return compile(program);
}

std::span<const float> values_of(const memory& tensor) {
  return {static_cast<const float*>(tensor.get_data_handle()), tensor.get_desc().get_size() / sizeof(float)};
}

double median_microseconds(const std::function<void()>& action) {
  std::vector<double> times(15);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    action();
    time = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  char* end = nullptr;
  const memory::dim batch = std::strtol(argc > 1 ? argv[1] : "1", &end, 10);
  if (*end != '\0' || batch < 1 || batch > 256 || argc > 2) {
    std::fputs("usage: se_block [batch, from 1 to 256]\n", stderr);
    return 2;
  }
  const memory::dims dims{batch, 256, 56, 56};
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);

  Network body(engine);
  const memory::desc preferred =
      body.describe_convolution({dims, f32, Tag::any}, dims, 64, 1, true).src_desc();
  const memory input = body.random_tensor(preferred, 1);
  const memory narrow = body.convolution(body.convolution(input, 64, 1, true), 64, 3, true);
  const memory branch = body.convolution(narrow, 256, 1, false);
  const memory gate = body.convolution(body.convolution(body.average(branch), 16, 1, true), 256, 1, false);

  Network their_tail(engine);
  const memory theirs = their_tail.tail(branch, gate, input);

  const memory ours(theirs.get_desc(), engine);
  const eltjit::Kernel kernel = fuse_tail(branch, gate, input, ours);
  const auto our_tail = [&] {
    kernel.run(branch.get_data_handle(), gate.get_data_handle(), input.get_data_handle(),
               ours.get_data_handle());
  };

  const double body_time = median_microseconds([&] { body.run(); });
  const double their_time = median_microseconds([&] { their_tail.run(); });
  const double our_time = median_microseconds(our_tail);

  const auto is_close = [](float a, float b) { return std::abs(a - b) <= 1e-5F * (1 + std::abs(b)); };
  const std::span<const float> actual = values_of(ours);
  if (!std::equal(actual.begin(), actual.end(), values_of(theirs).begin(), is_close)) {
    std::fputs("eltjit and oneDNN disagree\n", stderr);
    return 1;
  }
  std::printf("eltjit agrees with oneDNN on %zu values.\n%-16s %12s %12s\n", actual.size(), "", "tail, us",
              "block, us");
  std::printf("%-16s %12.0f %12.0f\n", "oneDNN alone", their_time, body_time + their_time);
  std::printf("%-16s %12.0f %12.0f\n", "with eltjit", our_time, body_time + our_time);
}
