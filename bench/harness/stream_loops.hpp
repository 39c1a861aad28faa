// Loops that only move bytes. stream_loops.cpp is compiled once for each ISA.
#pragma once

#include <cstddef>

namespace eltjit::bench {

inline constexpr int max_read_streams = 5;
inline constexpr int max_write_streams = 3;
inline constexpr int max_streams_in_quarters = 3;  // With more, there are streams enough.

// Goes through [begin, end) of every stream in step. With streaming stores, the written streams must be
// aligned to a cache line at `begin`.
using StreamLoop = void (*)(std::byte* const* reads, std::byte* const* writes, std::size_t begin,
                            std::size_t end);

struct Manner {
  bool streaming = false;
  bool in_quarters = false;  // Four distant parts in turn, with prefetches, as some CPUs need past L2.
};

StreamLoop avx2_stream_loop(int reads, int writes, Manner manner = {});
StreamLoop avx512_stream_loop(int reads, int writes, Manner manner = {});

}  // namespace eltjit::bench
