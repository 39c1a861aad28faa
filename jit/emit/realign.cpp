#include "jit/emit/realign.hpp"

#include "jit/emit/encoder.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

// More than the CPU has buffers to combine writes in.
constexpr std::size_t max_runs = 32;

// The control of a run that is `shift` lanes past alignment is this, less shift * control_step. Lane i then
// has i - shift in its low bits, which permutes; and its sign is set in the last `shift` lanes, which blends.
constexpr std::uint32_t control_step = 0x10000001;

VectorCode::Lanes aligned_control(std::uint32_t lanes) {
  VectorCode::Lanes control{};
  for (std::uint32_t lane = 0; lane < lanes; ++lane) control[lane] = (lanes - 1 - lane) << 28U | 64U | lane;
  return control;
}

}  // namespace

Realigner::Realigner(Assembler& assembler, Frame& frame, const VectorCode& code,
                     std::span<const std::int32_t> order, int scratch)
    : a_(assembler), frame_(frame), scratch_(scratch) {
  for (const std::int32_t id : order) {
    const Instruction& instruction = code.instructions()[id];
    if (instruction.primitive == Primitive::stream) add_store(instruction);
    if (!is_marker(instruction.primitive)) continue;
    for (Run& run : runs_) run.last_store = -1;
  }
}

void Realigner::add_store(const Instruction& instruction) {
  const auto fits = [&](const Run& run) {
    return run.pointer == instruction.pointer && run.bytes == instruction.bytes;
  };
  auto run = std::ranges::find_if(
      runs_, [&](const Run& it) { return fits(it) && it.last_store >= 0 && it.end == instruction.offset; });
  const bool goes_on = run != runs_.end();
  if (goes_on) {
    stores_[run->last_store].is_last = false;
  } else {
    run = std::ranges::find_if(runs_, [&](const Run& it) { return fits(it) && it.last_store < 0; });
  }
  if (run == runs_.end()) {
    if (runs_.size() == max_runs) return stores_.push_back({-1, true, true});
    run = runs_.insert(run, {instruction.pointer, instruction.bytes});
  }
  run->end = instruction.offset + instruction.bytes;
  run->last_store = static_cast<int>(stores_.size());
  stores_.push_back({static_cast<int>(run - runs_.begin()), !goes_on, true});
}

Xbyak::Address Realigner::slot(int run, Slot which) {
  return frame_.address({Operand::Kind::spill_slot, run * slots_per_run + which});
}

// Until a run has begun, flushing it copies its slot to itself.
void Realigner::begin() {
  for (int run = 0; run < std::ssize(runs_); ++run) {
    a_.lea(a_.r11, slot(run, previous));
    a_.add(a_.r11, runs_[run].bytes);
    a_.mov(slot(run, next_address), a_.r11);
  }
}

void Realigner::end() {
  for (int run = 0; run < std::ssize(runs_); ++run) flush(run);
}

void Realigner::flush(int run) {
  const int bytes = runs_[run].bytes;
  a_.vmovups(view(scratch_, bytes), slot(run, previous));
  a_.mov(a_.rax, slot(run, next_address));
  a_.vmovups(a_.ptr[a_.rax - bytes], view(scratch_, bytes));
}

// This and the next find the value's address in r11.
void Realigner::restart(int run, const Xbyak::Xmm& value) {
  const int bytes = runs_[run].bytes;
  const Xbyak::Xmm& made = view(scratch_, bytes);
  flush(run);
  a_.vmovups(a_.ptr[a_.r11], value);
  a_.and_(a_.r11d, bytes - 1);
  a_.shr(a_.r11d, 2);
  a_.imul(a_.r11d, a_.r11d, -static_cast<int>(control_step));
  a_.vmovd(view(scratch_, quad_bytes), a_.r11d);
  a_.vpbroadcastd(made, view(scratch_, quad_bytes));
  a_.vpaddd(made, made, a_.ptr[a_.shared_constant(aligned_control(bytes / 4))]);
  a_.vmovups(slot(run, control), made);
}

void Realigner::stream_piece(int run, const Xbyak::Xmm& value) {
  const int bytes = runs_[run].bytes;
  const Xbyak::Xmm& piece = view(scratch_, bytes);
  a_.vmovups(piece, slot(run, control));
  if (scratch_registers(a_.vector_bytes()) == 1) {
    a_.vpermi2ps(piece, value, slot(run, previous));
  } else {
    const Xbyak::Xmm& blended = view(scratch_ + 1, bytes);
    a_.vblendvps(blended, value, slot(run, previous), piece);
    bytes == quad_bytes ? a_.vpermilps(piece, blended, piece) : a_.vpermps(ymm(piece), ymm(piece), blended);
  }
  a_.and_(a_.r11, -bytes);
  a_.vmovntps(a_.ptr[a_.r11], piece);
}

void Realigner::store(int value, const Operand& place, int bytes) {
  const auto [run, is_first, is_last] = stores_[next_store_++];
  const Xbyak::Xmm& stored = view(value, bytes);
  if (run < 0) return a_.vmovups(frame_.address(place), stored);
  a_.lea(a_.r11, frame_.address(place));
  Xbyak::Label done;
  if (is_first) {
    Xbyak::Label goes_on;
    a_.cmp(a_.r11, slot(run, next_address));
    a_.je(goes_on, Assembler::T_NEAR);
    restart(run, stored);
    a_.jmp(done);
    a_.L(goes_on);
  }
  stream_piece(run, stored);
  if (is_first) a_.L(done);
  a_.vmovups(slot(run, previous), stored);
  if (!is_last) return;
  a_.lea(a_.r11, frame_.address({place.kind, place.index, place.offset + bytes}));
  a_.mov(slot(run, next_address), a_.r11);
}

}  // namespace eltjit::jit
