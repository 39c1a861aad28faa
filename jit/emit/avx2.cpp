// What AVX2 spells in its own way. It has no usable masked moves, so its tails arrive in exact pieces.
#include "jit/emit/encoder.hpp"

namespace eltjit::jit {
namespace {

class Avx2Encoder final : public Encoder {
 public:
  using Encoder::Encoder;

 private:
  bool encode_own(const Instruction& instruction, const Arguments& arguments) override {
    const auto& [result, registers, flexible, immediate] = arguments;
    switch (instruction.primitive) {
      case Primitive::round: a_.vroundps(result, flexible, immediate); break;
      case Primitive::compare: a_.vcmpps(result, registers[0], flexible, immediate); break;
      case Primitive::select: a_.vblendvps(result, registers[2], flexible, registers[0]); break;
      case Primitive::insert_quad: a_.vinsertf128(ymm(result), ymm(registers[0]), flexible, 1); break;
      case Primitive::insert_half:
        a_.vinsertf128(ymm(result), ymm(registers[0]), view(registers[1].getIdx(), 16), 1);
        break;
      case Primitive::extract_quad: a_.vextractf128(view(result.getIdx(), 16), ymm(registers[0]), 1); break;
      case Primitive::store:
        if (immediate < 16) return false;
        a_.vextractf128(flexible, ymm(registers[0]), 1);
        break;
      default: return false;
    }
    return true;
  }
};

}  // namespace

std::unique_ptr<Encoder> make_avx2_encoder(Assembler& assembler, Frame& frame) {
  return std::make_unique<Avx2Encoder>(assembler, frame);
}

}  // namespace eltjit::jit
