// What AVX2 spells in its own way.
#include "jit/emit/encoder.hpp"

namespace eltjit::jit {
namespace {

class Avx2Encoder final : public Encoder {
 public:
  using Encoder::Encoder;

 private:
  int registers() const override { return 16; }

  void test(const Xbyak::Xmm& mask, Type /*type*/) override { a_.vtestps(mask, mask); }

  bool encode_own(const Instruction& instruction, const Arguments& arguments) override {
    const auto& [result, first, second, third, flexible, immediate] = arguments;
    const int size = size_of(instruction.type);
    switch (instruction.primitive) {
      case Primitive::round:
        size == 4 ? a_.vroundps(result, flexible, rounding_immediate(instruction))
                  : a_.vroundpd(result, flexible, rounding_immediate(instruction));
        break;
      case Primitive::compare: encode_comparison(instruction, arguments); break;
      case Primitive::select:
      case Primitive::rare_select:
        size == 4   ? a_.vblendvps(result, third, flexible, first)
        : size == 8 ? a_.vblendvpd(result, third, flexible, first)
                    : a_.vpblendvb(result, third, flexible, first);
        break;
      case Primitive::convert:
        if (instruction.source != Type::bf16 || !flexible.isMEM()) return false;
        // The load itself copies to both quads, which leaves one shuffle and no shift.
        a_.vbroadcastf128(ymm(result), arguments.place());
        a_.vpshufb(result, result, words_to_high_halves());
        break;
      case Primitive::even_quads: a_.vperm2f128(ymm(result), ymm(first), flexible, 0x20); break;
      case Primitive::odd_quads: a_.vperm2f128(ymm(result), ymm(first), flexible, 0x31); break;
      case Primitive::insert_quad: a_.vinsertf128(ymm(result), ymm(first), flexible, 1); break;
      case Primitive::insert_half: a_.vinsertf128(ymm(result), ymm(first), view(second, 16), 1); break;
      case Primitive::extract_quad:
      case Primitive::extract_half: a_.vextractf128(view(result, 16), ymm(first), 1); break;
      case Primitive::broadcast:
        if (instruction.bytes < quad_bytes) return false;
        a_.vbroadcastf128(ymm(result), arguments.place());
        break;
      case Primitive::load_where: a_.vmaskmovps(result, first, arguments.place()); break;
      case Primitive::store_where: a_.vmaskmovps(arguments.place(), second, first); break;
      case Primitive::store:
        if (immediate < 16) return false;
        a_.vextractf128(flexible, ymm(first), 1);
        break;
      default: return false;
    }
    return true;
  }

  // Integers are only ever equal or greater.
  void encode_comparison(const Instruction& instruction, const Arguments& arguments) {
    const auto& [result, first, second, third, last, immediate] = arguments;
    const bool is_equal = static_cast<Compare>(immediate) == Compare::eq;
    switch (instruction.source) {
      case Type::f32: return a_.vcmpps(result, first, last, float_comparison_immediate(instruction));
      case Type::f64: return a_.vcmppd(result, first, last, float_comparison_immediate(instruction));
      case Type::s64: return is_equal ? a_.vpcmpeqq(result, first, last) : a_.vpcmpgtq(result, first, last);
      case Type::s32: return is_equal ? a_.vpcmpeqd(result, first, last) : a_.vpcmpgtd(result, first, last);
      case Type::s16: return is_equal ? a_.vpcmpeqw(result, first, last) : a_.vpcmpgtw(result, first, last);
      default: return is_equal ? a_.vpcmpeqb(result, first, last) : a_.vpcmpgtb(result, first, last);
    }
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
