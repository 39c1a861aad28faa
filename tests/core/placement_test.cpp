// How tensors meet in one iteration space.
#include "core/single_ops.hpp"
#include "tests/core/helpers.hpp"

namespace eltjit::test {
namespace {

using core::Role;

// The dims of y in the space of x + y.
Numbers placed(const Desc& x, const Desc& y) {
  const core::Problem problem = resolved(core::binary_program(Op::add, x, y, x));
  return numbers(std::span(problem.tensors[1].dims).first(problem.rank));
}

Role role_of_sum(const Desc& x, const Desc& z) {
  Program program;
  program.sum(z, program.input(x));
  return resolved(program).tensors[1].role;
}

core::Problem copied_to(const Desc& z) { return resolved(core::fill_program(z)); }

TEST(Placement, AtAxisIsPaddlePaddlesAxis) {
  const Desc x{f32, {2, 10, 12, 3}};
  EXPECT_EQ(placed(x, Desc(f32, {10, 12}).at_axis(1)), Numbers({1, 10, 12, 1}));
  EXPECT_EQ(placed(x, Desc(f32, {2}).at_axis(0)), Numbers({2, 1, 1, 1}));
  EXPECT_EQ(placed(x, Desc(f32, {12, 3}).at_axis(-1)), Numbers({1, 1, 12, 3}));
  EXPECT_EQ(placed(x, Desc(f32, {3, 1, 1}).at_axis(3)), Numbers({1, 1, 1, 3}));
  EXPECT_EQ(placed(x, Desc(f32, {10, 12}, "nc").at_axis(1)), Numbers({1, 10, 12, 1}));
  EXPECT_EQ(placed(x, x.at_axis(0)), Numbers({2, 10, 12, 3}));
  EXPECT_INVALID(placed(x, Desc(f32, {3, 2}).at_axis(3)), "input 1", "axis");
}

TEST(Placement, LettersTakeTheirPlaces) {
  const Desc x{f32, {16, 16, 16, 16}, "nChw16c"};
  EXPECT_EQ(placed(x, {f32, {16, 16}, "nc"}), Numbers({16, 16, 1, 1}));
  EXPECT_EQ(placed(x, {f32, {16, 16}, "hw"}), Numbers({1, 1, 16, 16}));
  EXPECT_EQ(placed(x, {f32, {16, 16}, "wn"}), Numbers({16, 1, 1, 16}));
  EXPECT_EQ(placed(x, {f32, {16}, "c"}), Numbers({1, 16, 1, 1}));
  EXPECT_EQ(placed(x, {f32, {16, 16, 16}, "ncw"}), Numbers({16, 16, 1, 16}));
  EXPECT_EQ(placed({f32, {2, 3, 4}}, {f32, {4}, "w"}), Numbers({1, 1, 4}));
  EXPECT_EQ(placed({f32, {2, 3, 4, 5, 6}}, {f32, {5}, "h"}), Numbers({1, 1, 1, 5, 1}));
  EXPECT_INVALID(placed(x, {f32, {16}, "d"}), "input 1", "d");
  EXPECT_INVALID(placed({f32, {2, 2, 2, 2, 2, 2}}, {f32, {2}, "c"}), "input 1", "at_axis");
}

TEST(Placement, NumpysRuleComesLast) {
  EXPECT_EQ(placed({f32, {4, 4, 4}}, {f32, {4, 4}}), Numbers({1, 4, 4}));
  EXPECT_EQ(placed({f32, {4, 4, 4, 4}, "nhwc"}, {f32, {4}, "x"}), Numbers({1, 1, 1, 4}));
  const Desc blocked{f32, {16, 16, 16, 16}, "nChw16c"};
  EXPECT_INVALID(placed(blocked, {f32, {16, 16}}), "input 1", "at_axis", "nc");
  EXPECT_INVALID(placed(blocked, {f32, {16, 16}, "ab"}), "input 1", "at_axis");
  EXPECT_EQ(placed(blocked, Desc(f32, {16}).at_axis(-1)), Numbers({1, 1, 1, 16}));
  EXPECT_EQ(placed(blocked, {f32, {1, 1}}), Numbers({1, 1, 1, 1}));
  EXPECT_EQ(placed(blocked, {f32, {}}), Numbers({1, 1, 1, 1}));
}

TEST(Placement, ATensorIsNotBesideItsOwnGradient) {
  const Desc x{f32, {2, 16}};
  const Program forward = core::binary_program(Op::mul, x, {f32, {16}, "A8a"}, x);
  EXPECT_EQ(resolved(gradient(forward, {1})).tensors[3].dims, resolved(forward).tensors[1].dims);
}

TEST(Placement, BlocksMoveWithTheirAxis) {
  const Desc x{f32, {2, 20, 3, 3}};
  const core::Problem problem = resolved(core::binary_program(Op::add, x, {f32, {20}, "C8c"}, x));
  EXPECT_EQ(problem.tensors[1].blocks, std::vector<Block>({{1, 8}}));
  EXPECT_EQ(problem.tensors[1].strides[1], 8);
  EXPECT_EQ(problem.tensors[1].bytes, 96);
}

TEST(Broadcast, ExtentsMustAgree) {
  EXPECT_INVALID(placed({f32, {2, 3}}, {f32, {2, 5}}), "input 1", "axis 1", "3", "5");
  EXPECT_INVALID(placed({f32, {0, 3}}, {f32, {2, 3}}), "input 1", "axis 0");
  EXPECT_EQ(placed({f32, {0, 3}}, {f32, {1, 3}}), Numbers({1, 3}));
}

TEST(Broadcast, AnOutputSpansTheSpace) {
  EXPECT_EQ(resolved(core::copy_program({f32, {3}}, {f32, {2, 3}})).dims[0], 2);
  EXPECT_INVALID(resolved(core::copy_program({f32, {2, 3}}, {f32, {1, 3}})), "output 0", "axis 0", "sum");
  EXPECT_INVALID(resolved(core::copy_program({f32, {2, 3}}, {f32, {3}})), "output 0", "sum");
}

TEST(Broadcast, ASumOverNothingIsAnOutput) {
  EXPECT_EQ(role_of_sum({f32, {2, 3}}, {f32, {3}}), Role::sum);
  EXPECT_EQ(role_of_sum({f32, {0, 3}}, {f32, {3}}), Role::sum);
  EXPECT_EQ(role_of_sum({f32, {1, 3}}, {f32, {3}}), Role::output);
}

TEST(Overlap, AnOutputMayNotOverlapItself) {
  EXPECT_INVALID(copied_to(Desc::strided(f32, {2, 3}, {0, 1})), "output 0", "overlap");
  EXPECT_INVALID(copied_to(Desc::strided(f32, {2, 3}, {2, 1})), "output 0", "overlap");
  EXPECT_INVALID(copied_to(Desc::strided(f32, {4, 3}, {2, 3})), "output 0", "overlap");
  EXPECT_INVALID(role_of_sum({f32, {5, 2, 2}}, Desc::strided(f32, {2, 2}, {1, 1})), "overlap");
}

TEST(Overlap, OtherViewsAreAllowed) {
  EXPECT_EQ(copied_to(Desc::strided(f32, {1, 3}, {0, 1})).tensors[1].bytes, 12);
  EXPECT_EQ(copied_to(Desc::strided(f32, {0, 3}, {0, 0})).tensors[1].bytes, 0);
  // Offsets 0, 2, 4 and 3, 5, 7: the axes interleave, and no two elements meet.
  EXPECT_EQ(copied_to(Desc::strided(f32, {3, 2}, {2, 3})).tensors[1].bytes, 32);
  EXPECT_EQ(placed({f32, {2, 3}}, Desc::strided(f32, {2, 3}, {1, 1})), Numbers({2, 3}));
}

}  // namespace
}  // namespace eltjit::test
