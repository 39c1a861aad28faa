// What AVX-512 (F, BW, VL and DQ) spells in its own way. Opmask k1 is scratch.
#include "jit/emit/encoder.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

class Avx512Encoder final : public Encoder {
 public:
  using Encoder::Encoder;

 private:
  int registers() const override { return vector_registers(Isa::avx512); }

  bool encode_own(const Instruction& instruction, const Arguments& arguments) override {
    const auto& [result, first, second, third, flexible, immediate] = arguments;
    switch (instruction.primitive) {
      case Primitive::round: a_.vrndscaleps(result, flexible, immediate); break;
      case Primitive::compare:
        a_.vcmpps(a_.k1, first, flexible, immediate);
        a_.vpmovm2d(result, a_.k1);
        break;
      case Primitive::select:
        a_.vpmovd2m(a_.k1, first);
        a_.vblendmps(result | a_.k1, third, flexible);
        break;
      case Primitive::keep_where:
        a_.vcmpps(a_.k1, first, flexible, immediate);
        a_.vmovaps(result | a_.k1 | a_.T_z, third);
        break;
      case Primitive::set_where:
        a_.vcmpps(a_.k1, first, flexible, immediate);
        a_.vblendmps(result | a_.k1, third, a_.ptr_b[a_.shared_constant({~0U})]);
        break;
      case Primitive::insert_quad: a_.vinsertf32x4(ymm(result), ymm(first), flexible, immediate); break;
      case Primitive::insert_half:
        a_.vinsertf32x8(Xbyak::Zmm(result.getIdx()), Xbyak::Zmm(first.getIdx()), view(second.getIdx(), 32),
                        1);
        break;
      case Primitive::extract_quad: a_.vextractf32x4(view(result.getIdx(), 16), ymm(first), immediate); break;
      case Primitive::load:
        if (!is_partial(instruction)) return false;
        a_.vmovdqu8(view(result.getIdx(), instruction.bytes) | leading_bytes(instruction.bytes) | a_.T_z,
                    flexible);
        break;
      case Primitive::load_into:
        if (instruction.bytes > 1 || std::max(result.getIdx(), first.getIdx()) < 16) return false;
        a_.vpinsrb(view(result.getIdx(), 16), view(first.getIdx(), 16), undisplaced(flexible), immediate);
        break;
      case Primitive::store: return encode_store(instruction, arguments);
      // Into L1, which is quicker here than leaving the line in L2.
      case Primitive::prefetch: a_.prefetcht0(static_cast<const Xbyak::Address&>(flexible)); break;
      default: return false;
    }
    return true;
  }

  bool encode_store(const Instruction& instruction, const Arguments& arguments) {
    const auto& place = static_cast<const Xbyak::Address&>(arguments.flexible);
    if (is_partial(instruction)) {
      a_.vmovdqu8(place | leading_bytes(instruction.bytes),
                  view(arguments.first.getIdx(), instruction.bytes));
      return true;
    }
    if (instruction.bytes == 2 && arguments.first.getIdx() >= 16) {
      a_.vpextrw(undisplaced(place), view(arguments.first.getIdx(), 16), arguments.immediate / 2);
      return true;
    }
    if (arguments.immediate < 16) return false;
    a_.vextractf32x4(place, ymm(arguments.first), arguments.immediate / 16);
    return true;
  }

  // For two instructions whose displacement the emulator misreads: see scripts/run-avx512.
  Xbyak::Address undisplaced(const Xbyak::Operand& place) {
    a_.lea(a_.r11, static_cast<const Xbyak::Address&>(place));
    return a_.ptr[a_.r11];
  }

  static bool is_partial(const Instruction& instruction) { return !std::has_single_bit(instruction.bytes); }

  // From a constant, since the scratch registers may hold the address.
  const Xbyak::Opmask& leading_bytes(int count) {
    const std::uint64_t mask = only(count) - 1;
    const VectorCode::Lanes halves{static_cast<std::uint32_t>(mask), static_cast<std::uint32_t>(mask >> 32U)};
    a_.kmovq(a_.k1, a_.ptr[a_.shared_constant(halves)]);
    return a_.k1;
  }
};

}  // namespace

std::unique_ptr<Encoder> make_avx512_encoder(Assembler& assembler, Frame& frame, Streaming streaming) {
  return std::make_unique<Avx512Encoder>(assembler, frame, streaming);
}

}  // namespace eltjit::jit
