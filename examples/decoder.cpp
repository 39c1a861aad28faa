// One attention layer of a decoder, without its projections. Each token adds a key and a value to a cache and
// attends to all so far. The length comes at run time, so the kernels of the first token serve every later
// one.
//
// usage: decoder [tokens]
#include <eltjit/eltjit.hpp>

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

namespace {

using namespace eltjit;
using Floats = std::vector<float>;

constexpr std::int64_t heads = 12, features = 64, capacity = 4096;

// The space is heads by tokens by features.
const Desc token(DType::f32, {heads, 1, features});

// `length` tokens of a cache that has room for more.
Desc in_cache(std::int64_t length) {
  return Desc::strided(DType::f32, {heads, length, features}, {capacity * features, features, 1});
}

// x -> its key and its value, at one place in the caches.
Program append() {
  Program p;
  const Value x = p.input(token);
  p.output(in_cache(1), rms_norm(x, {2}, 1e-6));
  p.output(in_cache(1), x);
  return p;
}

// A query, the keys, the values and the length -> the values' weighted mean.
Program attend() {
  Program p;
  const Value query = p.input(token), key = p.input(in_cache(dynamic(0))),
              value = p.input(in_cache(dynamic(0)));
  const Value weight = softmax(reduce_sum(query * key, {2}) / std::sqrt(features), {1});
  p.output(token, reduce_sum(weight * value, {1}));
  return p;
}

// The same in loops, for one head.
bool is_right(const float* query, const float* keys, const float* values, std::int64_t length,
              const float* result) {
  std::vector<double> sums(features);
  double total = 0;
  for (std::int64_t t = 0; t < length; ++t) {
    double score = 0;
    for (std::int64_t i = 0; i < features; ++i) score += query[i] * keys[t * features + i];
    const double weight = std::exp(score / std::sqrt(features));
    for (std::int64_t i = 0; i < features; ++i) sums[i] += weight * values[t * features + i];
    total += weight;
  }
  return std::equal(sums.begin(), sums.end(), result,
                    [&](double sum, float found) { return std::abs(sum / total - found) < 1e-4; });
}

}  // namespace

int main(int argc, char** argv) {
  char* end = nullptr;
  const std::int64_t tokens = std::strtol(argc > 1 ? argv[1] : "512", &end, 10);
  if (*end != '\0' || tokens < 1 || tokens > capacity || argc > 2) {
    std::fputs("usage: decoder [tokens, from 1 to 4096]\n", stderr);
    return 2;
  }
  Floats keys(heads * capacity * features), values(keys.size()), x(heads * features), result(x.size());
  const Program appending = append(), attending = attend();
  std::minstd_rand random;
  std::uint64_t first_misses = 0;

  std::printf("%8s %12s %8s %8s\n", "length", "time, us", "hits", "misses");
  for (std::int64_t length = 1; length <= tokens; ++length) {
    std::ranges::generate(x, [&] { return std::uniform_real_distribution<float>(-1, 1)(random); });
    const std::int64_t place = (length - 1) * features;

    // Like a framework's operators, it asks for its kernels on every call.
    const auto start = std::chrono::steady_clock::now();
    compile(appending).run(x.data(), &keys[place], &values[place]);
    compile(attending).run(x.data(), keys.data(), values.data(), result.data(), &length);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;

    const std::int64_t row = length % heads * features;
    if (!is_right(&x[row], &keys[row * capacity], &values[row * capacity], length, &result[row])) {
      std::fprintf(stderr, "token %" PRId64 " is wrong\n", length);
      return 1;
    }
    const CacheStats stats = cache_stats();
    if (length == 1) first_misses = stats.misses;
    if ((length & (length - 1)) == 0 || length == tokens) {
      std::printf("%8" PRId64 " %12.1f %8" PRIu64 " %8" PRIu64 "\n", length, time.count(), stats.hits,
                  stats.misses);
    }
  }
  const std::uint64_t later_misses = cache_stats().misses - first_misses;
  std::printf("Every token was checked. Cache misses after the first: %" PRIu64 ".\n", later_misses);
  return later_misses == 0 ? 0 : 1;
}
