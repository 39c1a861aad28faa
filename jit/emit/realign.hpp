// Streaming stores to addresses that are aligned to only four bytes.
//
// A run is a row of `stream` instructions in straight-line code, each of which starts where the last ended.
// The stack keeps its previous vector, and the address at which it would go on. Each vector that does go on
// completes the aligned piece that the previous one began, and that piece is streamed. Wherever a run
// breaks off, its two loose ends get ordinary stores.
#pragma once

#include "jit/emit/assembler.hpp"
#include "jit/emit/frame.hpp"

#include <span>
#include <vector>

namespace eltjit::jit {

class Realigner {
 public:
  static int scratch_registers(int vector_bytes) { return vector_bytes == 64 ? 1 : 2; }

  // Takes the first spill slots, and the vector registers from `scratch` on.
  Realigner(Assembler& assembler, Frame& frame, const VectorCode& code, std::span<const std::int32_t> order,
            int scratch);

  int slots() const { return slots_per_run * static_cast<int>(runs_.size()); }

  void begin();
  // For each `stream` in turn.
  void store(int value, const Operand& place, int bytes);
  void end();

 private:
  enum Slot : std::uint8_t { previous, control, next_address, slots_per_run };

  // Tiles share it: the n-th run of one goes on in the n-th of the next.
  struct Run {
    int pointer;
    int bytes;  // Of each store.
    std::int64_t end = 0;
    int last_store = -1;  // In the straight-line code at hand.
  };

  struct Store {
    int run;  // -1 where there are too many to keep.
    bool is_first;
    bool is_last;
  };

  void add_store(const Instruction& instruction);
  Xbyak::Address slot(int run, Slot which);
  void flush(int run);
  void restart(int run, const Xbyak::Xmm& value);
  void stream_piece(int run, const Xbyak::Xmm& value);

  Assembler& a_;
  Frame& frame_;
  int scratch_;
  std::vector<Run> runs_;
  std::vector<Store> stores_;
  std::size_t next_store_ = 0;
};

}  // namespace eltjit::jit
