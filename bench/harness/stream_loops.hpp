// Loops that only move bytes. stream_loops.cpp is compiled once for each ISA.
#pragma once

#include <cstddef>

namespace eltjit::bench {

inline constexpr int max_read_streams = 5;
inline constexpr int max_write_streams = 3;

// Goes through [begin, end) of every stream in step. With streaming stores, the written streams must be
// aligned to a cache line at `begin`.
using StreamLoop = void (*)(std::byte* const* reads, std::byte* const* writes, std::size_t begin,
                            std::size_t end);

StreamLoop avx2_stream_loop(int reads, int writes, bool streaming);
StreamLoop avx512_stream_loop(int reads, int writes, bool streaming);

}  // namespace eltjit::bench
