// What AVX2 spells in its own way. It has no usable masked moves, so its tails arrive in exact pieces.
#include "jit/emit/encoder.hpp"

namespace eltjit::jit {
namespace {

class Avx2Encoder final : public Encoder {
 public:
  using Encoder::Encoder;

 private:
  int registers() const override { return vector_registers(Isa::avx2); }

  bool encode_own(const Instruction& instruction, const Arguments& arguments) override {
    const auto& [result, first, second, third, flexible, immediate] = arguments;
    switch (instruction.primitive) {
      case Primitive::round: a_.vroundps(result, flexible, immediate); break;
      case Primitive::compare: a_.vcmpps(result, first, flexible, immediate); break;
      case Primitive::select: a_.vblendvps(result, third, flexible, first); break;
      case Primitive::widen_bf16:
        if (!flexible.isMEM()) return false;
        // The load itself copies to both quads, which leaves one shuffle and no shift.
        a_.vbroadcastf128(ymm(result), static_cast<const Xbyak::Address&>(flexible));
        a_.vpshufb(result, result, words_to_high_halves());
        break;
      case Primitive::insert_quad: a_.vinsertf128(ymm(result), ymm(first), flexible, 1); break;
      case Primitive::insert_half:
        a_.vinsertf128(ymm(result), ymm(first), view(second.getIdx(), 16), 1);
        break;
      case Primitive::extract_quad: a_.vextractf128(view(result.getIdx(), 16), ymm(first), 1); break;
      case Primitive::store:
        if (immediate < 16) return false;
        a_.vextractf128(flexible, ymm(first), 1);
        break;
      default: return false;
    }
    return true;
  }

  Xbyak::Address words_to_high_halves() {
    VectorCode::Lanes from{};
    for (std::uint32_t lane = 0; lane < 8; ++lane) from[lane] = 0x01008080 + lane * 0x02020000;
    return a_.ptr[a_.shared_constant(from)];
  }
};

}  // namespace

std::unique_ptr<Encoder> make_avx2_encoder(Assembler& assembler, Frame& frame, Streaming streaming) {
  return std::make_unique<Avx2Encoder>(assembler, frame, streaming);
}

}  // namespace eltjit::jit
