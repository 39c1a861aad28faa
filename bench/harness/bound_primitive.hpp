// A oneDNN primitive with its memory, ready to be called.
#pragma once

#include <dnnl.hpp>

#include <vector>

namespace eltjit::bench {

inline const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

class BoundPrimitive {
 public:
  explicit BoundPrimitive(const dnnl::primitive_desc_base& description) : primitive_(description.get()) {}

  void bind(int argument, const dnnl::memory::desc& desc, void* data) {
    memory_.emplace_back(desc, engine(), data);
    arguments_.push_back({argument, memory_.back().get()});
  }

  // The C call is oneDNN's quickest: the C++ one builds this list anew each time. On a CPU it is synchronous.
  void operator()() const {
    dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), stream_.get(),
                                                   static_cast<int>(arguments_.size()), arguments_.data()),
                            "could not execute a primitive");
  }

 private:
  dnnl::primitive primitive_;
  dnnl::stream stream_{engine()};
  std::vector<dnnl::memory> memory_;
  std::vector<dnnl_exec_arg_t> arguments_;
};

}  // namespace eltjit::bench
