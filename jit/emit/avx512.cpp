// What AVX-512 (F, BW, VL and DQ) spells in its own way.
#include "jit/emit/encoder.hpp"

#include <algorithm>

namespace eltjit::jit {
namespace {

using Xbyak::Opmask;
using Xbyak::Xmm;

Opmask opmask(const Xmm& reg) { return Opmask(reg.getIdx()); }
Xbyak::Zmm zmm(const Xmm& reg) { return Xbyak::Zmm(reg.getIdx()); }

// The truth table for the first two operands in the other order.
std::uint8_t swapped(std::uint8_t table) {
  return (table & 0xC3) | (table & 0x30) >> 2 | (table & 0x0C) << 2;
}

class Avx512Encoder final : public Encoder {
 public:
  using Encoder::Encoder;

 private:
  int registers() const override { return 32; }

  void test(const Xmm& mask, Type type) override {
    const Opmask bits = opmask(mask);
    switch (type) {
      case Type::mask64: return a_.kortestb(bits, bits);
      case Type::mask32: return a_.kortestw(bits, bits);
      case Type::mask16: return a_.kortestd(bits, bits);
      default: return a_.kortestq(bits, bits);
    }
  }

  bool encode_own(const Instruction& instruction, const Arguments& arguments) override {
    if (instruction.bytes != 0) return encode_access(instruction, arguments);
    if (is_mask(instruction.type)) {
      encode_mask(instruction, arguments);
      return true;
    }
    const auto& [result, first, second, third, last, immediate] = arguments;
    const int size = size_of(instruction.type);
    switch (instruction.primitive) {
      case Primitive::add:
      case Primitive::sub:
      case Primitive::mul:
      case Primitive::scale:
        if (instruction.operands[2] < 0) return false;
        encode_shared(a_, instruction, {masked(arguments), first, second, third, last, 0});
        break;
      case Primitive::round:
        size == 4 ? a_.vrndscaleps(result, last, rounding_immediate(instruction))
                  : a_.vrndscalepd(result, last, rounding_immediate(instruction));
        break;
      case Primitive::fraction:
        size == 4 ? a_.vreduceps(result, last, 9) : a_.vreducepd(result, last, 9);
        break;
      case Primitive::min_magnitude:
        size == 4 ? a_.vrangeps(result, first, last, 0b0010) : a_.vrangepd(result, first, last, 0b0010);
        break;
      case Primitive::exponent: size == 4 ? a_.vgetexpps(result, last) : a_.vgetexppd(result, last); break;
      case Primitive::mantissa:
        size == 4 ? a_.vgetmantps(result, last, 0b1100) : a_.vgetmantpd(result, last, 0b1100);
        break;
      case Primitive::rsqrt_estimate:
        size == 4 ? a_.vrsqrt14ps(result, last) : a_.vrsqrt14pd(result, last);
        break;
      case Primitive::bit_logic:
        result == first ? a_.vpternlogd(result, second, last, immediate)
                        : a_.vpternlogd(result, first, last, swapped(immediate));
        break;
      case Primitive::select:
      case Primitive::rare_select: blend(size, result | opmask(first), third, last); break;
      case Primitive::keep: move(size, result | opmask(first) | a_.T_z, second); break;
      case Primitive::permute_two: encode_permute_two(size, arguments); break;
      case Primitive::convert_two: a_.vcvtne2ps2bf16(result, first, last); break;
      case Primitive::even_quads: a_.vshuff32x4(ymm(result), ymm(first), last, 0x88); break;
      case Primitive::odd_quads: a_.vshuff32x4(ymm(result), ymm(first), last, 0xDD); break;
      case Primitive::insert_quad: a_.vinsertf32x4(ymm(result), ymm(first), last, immediate); break;
      case Primitive::insert_half: a_.vinsertf32x8(zmm(result), zmm(first), view(second, 32), 1); break;
      case Primitive::extract_quad: a_.vextractf32x4(view(result, 16), ymm(first), immediate); break;
      case Primitive::extract_half: a_.vextractf32x8(view(result, 32), zmm(first), 1); break;
      default: return false;
    }
    return true;
  }

  Xmm masked(const Arguments& arguments) const {
    const Xmm merged = arguments.result | opmask(arguments.third);
    return static_cast<Unmasked>(arguments.immediate) == Unmasked::zero ? merged | a_.T_z : merged;
  }

  // Bits past a mask's lanes hold anything.
  void encode_mask(const Instruction& instruction, const Arguments& arguments) {
    const Opmask result = opmask(arguments.result);
    const Opmask first = opmask(arguments.first);
    const Opmask second = opmask(arguments.second);
    switch (instruction.primitive) {
      case Primitive::bit_and: return a_.kandq(result, first, second);
      case Primitive::bit_or: return a_.korq(result, first, second);
      case Primitive::bit_xor: return a_.kxorq(result, first, second);
      case Primitive::bit_and_not: return a_.kandnq(result, first, second);
      case Primitive::insert_half:
        return instruction.type == Type::mask32 ? a_.kunpckbw(result, second, first)
                                                : a_.kunpckwd(result, second, first);
      case Primitive::extract_half: return a_.kshiftrw(result, first, 8);
      case Primitive::share_bits: return a_.vptestmd(result, arguments.first, arguments.flexible);
      case Primitive::is_nan_or_subnormal: return a_.vfpclassps(result, arguments.first, 0xA1);
      case Primitive::is_negative:
        return instruction.type == Type::mask32 ? a_.vpmovd2m(result, arguments.first)
                                                : a_.vpmovq2m(result, arguments.first);
      default:
        return encode_comparison(instruction,
                                 instruction.operands[2] < 0 ? result : result | opmask(arguments.third),
                                 arguments.first, arguments.flexible);
    }
  }

  void encode_comparison(const Instruction& instruction, const Opmask& result, const Xmm& first,
                         const Xbyak::Operand& last) {
    if (instruction.source == Type::f32)
      return a_.vcmpps(result, first, last, float_comparison_immediate(instruction));
    if (instruction.source == Type::f64)
      return a_.vcmppd(result, first, last, float_comparison_immediate(instruction));
    constexpr std::array<std::uint8_t, 6> in_the_order_of_compare{0, 4, 1, 2, 6, 5};
    const std::uint8_t how = in_the_order_of_compare.at(instruction.immediate);
    switch (size_of(instruction.source)) {
      case 1: return a_.vpcmpb(result, first, last, how);
      case 2: return a_.vpcmpw(result, first, last, how);
      case 4: return a_.vpcmpd(result, first, last, how);
      default: return a_.vpcmpq(result, first, last, how);
    }
  }

  void blend(int size, const Xmm& result, const Xmm& clear, const Xbyak::Operand& set) {
    switch (size) {
      case 1: return a_.vpblendmb(result, clear, set);
      case 2: return a_.vpblendmw(result, clear, set);
      case 4: return a_.vblendmps(result, clear, set);
      default: return a_.vblendmpd(result, clear, set);
    }
  }

  // Under the mask that `to` carries.
  template <class To, class From>
  void move(int size, const To& to, const From& from) {
    switch (size) {
      case 1: return a_.vmovdqu8(to, from);
      case 2: return a_.vmovdqu16(to, from);
      case 4: return a_.vmovdqu32(to, from);
      default: return a_.vmovdqu64(to, from);
    }
  }

  // One form overwrites the indices, and the other the first values.
  void encode_permute_two(int size, const Arguments& arguments) {
    const auto& [result, indices, values, third, more, immediate] = arguments;
    const bool is_on_indices = result == indices;
    switch (size) {
      case 1: return is_on_indices ? a_.vpermi2b(result, values, more) : a_.vpermt2b(result, indices, more);
      case 2: return is_on_indices ? a_.vpermi2w(result, values, more) : a_.vpermt2w(result, indices, more);
      case 4: return is_on_indices ? a_.vpermi2ps(result, values, more) : a_.vpermt2ps(result, indices, more);
      default:
        return is_on_indices ? a_.vpermi2pd(result, values, more) : a_.vpermt2pd(result, indices, more);
    }
  }

  bool encode_access(const Instruction& instruction, const Arguments& arguments) {
    const auto& [result, first, second, third, flexible, position] = arguments;
    const Xbyak::Address& place = arguments.place();
    const int bytes = instruction.bytes;
    switch (instruction.primitive) {
      case Primitive::load_where:
        move(size_of(instruction.type), view(result, bytes) | opmask(first) | a_.T_z, place);
        break;
      case Primitive::store_where:
        move(size_of(instruction.type), place | opmask(second), view(first, bytes));
        break;
      case Primitive::broadcast:
        if (bytes < quad_bytes) return false;
        a_.vbroadcastf32x4(ymm(result), place);
        break;
      case Primitive::load_into:
        if (bytes > 1 || std::max(result.getIdx(), first.getIdx()) < 16) return false;
        a_.vpinsrb(view(result, 16), view(first, 16), undisplaced(place), position);
        break;
      case Primitive::store:
        if (position >= quad_bytes) {
          a_.vextractf32x4(place, ymm(first), position / quad_bytes);
        } else if (bytes == 2 && first.getIdx() >= 16) {
          a_.vpextrw(undisplaced(place), view(first, 16), position / 2);
        } else {
          return false;
        }
        break;
      // Into L1, which is quicker here than leaving the line in L2.
      case Primitive::prefetch: a_.prefetcht0(place); break;
      default: return false;
    }
    return true;
  }

  // For two instructions whose displacement the emulator misreads: see scripts/run-avx512.
  Xbyak::Address undisplaced(const Xbyak::Address& place) {
    a_.lea(a_.r11, place);
    return a_.ptr[a_.r11];
  }
};

}  // namespace

std::unique_ptr<Encoder> make_avx512_encoder(Assembler& assembler, Frame& frame, Streaming streaming) {
  return std::make_unique<Avx512Encoder>(assembler, frame, streaming);
}

}  // namespace eltjit::jit
