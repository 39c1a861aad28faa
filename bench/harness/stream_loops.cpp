#include "bench/harness/stream_loops.hpp"

#include <immintrin.h>

#include <array>

namespace eltjit::bench {
namespace {

// Streams combine by an integer maximum, which leaves ordinary floats in a buffer that is updated in place.
#ifdef __AVX512F__
using Vector = __m512i;
// The unmasked intrinsic draws a false warning from GCC 12.
Vector combine(Vector x, Vector y) { return _mm512_maskz_max_epi32(0xffff, x, y); }
Vector load(const void* at) { return _mm512_loadu_si512(at); }
void store(void* at, Vector value) { _mm512_storeu_si512(at, value); }
void stream(void* at, Vector value) { _mm512_stream_si512(static_cast<Vector*>(at), value); }
#else
using Vector = __m256i;
Vector combine(Vector x, Vector y) { return _mm256_max_epi32(x, y); }
Vector load(const void* at) { return _mm256_loadu_si256(static_cast<const Vector*>(at)); }
void store(void* at, Vector value) { _mm256_storeu_si256(static_cast<Vector*>(at), value); }
void stream(void* at, Vector value) { _mm256_stream_si256(static_cast<Vector*>(at), value); }
#endif

template <int Reads, int Writes, bool Streaming>
void move_bytes(std::byte* const* reads, std::byte* const* writes, std::size_t begin, std::size_t end) {
  // Local copies, which the stores cannot alias.
  std::array<std::byte*, Reads> from{};
  std::array<std::byte*, Writes> to{};
  for (int i = 0; i < Reads; ++i) from[i] = reads[i];
  for (int i = 0; i < Writes; ++i) to[i] = writes[i];

  const auto step = [&](std::size_t at) {
    // Some CPUs write zeros to memory faster than other data.
    Vector value = ~Vector{};
    for (int i = 0; i < Reads; ++i) value = i == 0 ? load(from[i] + at) : combine(value, load(from[i] + at));
    // Keeps loads that nothing uses, and keeps the loop from becoming a call of memcpy.
    asm volatile("" : : "x"(value));
    for (int i = 0; i < Writes; ++i) (Streaming ? stream : store)(to[i] + at, value);
  };
  constexpr std::size_t unroll = 4;
  for (; begin + unroll * sizeof(Vector) <= end; begin += unroll * sizeof(Vector)) {
    for (std::size_t i = 0; i < unroll; ++i) step(begin + i * sizeof(Vector));
  }
  for (; begin + sizeof(Vector) <= end; begin += sizeof(Vector)) step(begin);
  if (Streaming) _mm_sfence();
}

template <int Reads = max_read_streams, int Writes = max_write_streams>
StreamLoop choose(int reads, int writes, bool streaming) {
  if constexpr (Reads > 0) {
    if (reads < Reads) return choose<Reads - 1, Writes>(reads, writes, streaming);
  }
  if constexpr (Writes > 0) {
    if (writes < Writes) return choose<Reads, Writes - 1>(reads, writes, streaming);
  }
  return streaming ? move_bytes<Reads, Writes, true> : move_bytes<Reads, Writes, false>;
}

}  // namespace

#ifdef __AVX512F__
StreamLoop avx512_stream_loop(int reads, int writes, bool streaming) {
  return choose(reads, writes, streaming);
}
#else
StreamLoop avx2_stream_loop(int reads, int writes, bool streaming) {
  return choose(reads, writes, streaming);
}
#endif

}  // namespace eltjit::bench
