// The main job's tensors.
#pragma once

#include <eltjit/desc.hpp>

#include <vector>

namespace eltjit::bench {

// Where SE-ResNeXt-50 scales its activations, at batch 1 and 32.
inline std::vector<Dims> squeeze_excitation_shapes() {
  std::vector<Dims> shapes;
  for (const std::int64_t batch : {1, 32}) {
    shapes.insert(shapes.end(),
                  {{batch, 2048, 7, 7}, {batch, 1024, 14, 14}, {batch, 512, 28, 28}, {batch, 256, 56, 56}});
  }
  return shapes;
}

// Those, after one that fits in L1 and one that fits in L2.
inline std::vector<Dims> main_shapes() {
  std::vector<Dims> shapes = squeeze_excitation_shapes();
  shapes.insert(shapes.begin(), {{1, 64, 7, 7}, {1, 512, 7, 7}});
  return shapes;
}

// One value for each image and channel of `x`.
inline Desc scale_of(const Desc& x) { return {x.type(), {x.dims()[0], x.dims()[1]}, "nc"}; }

}  // namespace eltjit::bench
