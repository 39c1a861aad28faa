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

template <int Reads, int Writes, bool Streaming, bool InQuarters>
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
  if constexpr (InQuarters) {
    constexpr std::size_t line = 64;
    constexpr std::size_t ahead = Streaming ? 512 : 1024;
    const std::size_t quarter = (end - begin) / (8 * line) * 2 * line;
    for (std::size_t turn = begin; turn < begin + quarter; turn += 2 * line) {
#pragma GCC unroll 1
      for (std::size_t at = turn; at < turn + 4 * quarter; at += quarter) {
        for (const std::size_t offset : {ahead, ahead + line}) {
          for (int i = 0; i < Reads; ++i) __builtin_prefetch(from[i] + at + offset);
          for (int i = 0; i < (Streaming ? 0 : Writes); ++i) __builtin_prefetch(to[i] + at + offset, 1);
        }
        for (std::size_t offset = 0; offset < 2 * line; offset += sizeof(Vector)) step(at + offset);
      }
    }
    begin += 4 * quarter;
  }
  constexpr std::size_t unroll = InQuarters ? 1 : 4;
  for (; begin + unroll * sizeof(Vector) <= end; begin += unroll * sizeof(Vector)) {
    for (std::size_t i = 0; i < unroll; ++i) step(begin + i * sizeof(Vector));
  }
  for (; begin + sizeof(Vector) <= end; begin += sizeof(Vector)) step(begin);
  if (Streaming) _mm_sfence();
}

template <int Reads = max_read_streams, int Writes = max_write_streams>
StreamLoop choose(int reads, int writes, Manner manner) {
  if constexpr (Reads > 0) {
    if (reads < Reads) return choose<Reads - 1, Writes>(reads, writes, manner);
  }
  if constexpr (Writes > 0) {
    if (writes < Writes) return choose<Reads, Writes - 1>(reads, writes, manner);
  }
  if constexpr (Reads + Writes <= max_streams_in_quarters) {
    if (manner.in_quarters)
      return manner.streaming ? move_bytes<Reads, Writes, true, true>
                              : move_bytes<Reads, Writes, false, true>;
  }
  return manner.streaming ? move_bytes<Reads, Writes, true, false> : move_bytes<Reads, Writes, false, false>;
}

}  // namespace

#ifdef __AVX512F__
StreamLoop avx512_stream_loop(int reads, int writes, Manner manner) { return choose(reads, writes, manner); }
#else
StreamLoop avx2_stream_loop(int reads, int writes, Manner manner) { return choose(reads, writes, manner); }
#endif

}  // namespace eltjit::bench
