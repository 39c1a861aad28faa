#include "bench/suite/onednn_steps.hpp"

#include "bench/harness/bound_primitive.hpp"
#include "bench/harness/geometry.hpp"
#include "bench/harness/onednn_primitives.hpp"

namespace eltjit::bench {

void* OneDnnSteps::temporary(std::size_t bytes) { return memory_.emplace_back(allocate(bytes)).get(); }

void OneDnnSteps::add(const dnnl::primitive_desc_base& description, const std::map<int, void*>& arguments) {
  BoundPrimitive bound(description);
  for (const auto& [argument, data] : arguments) {
    dnnl::memory::desc desc = description.query_md(dnnl::query::exec_arg_md, argument);
#if DNNL_VERSION_MAJOR >= 3
    if ((argument & DNNL_ARG_ATTR_SCALES) != 0) desc = {{1}, dnnl::memory::data_type::f32, {1}};
#endif
    if (!desc.is_zero()) bound.bind(argument, desc, data);
  }
  timed_.emplace_back(std::move(bound));
  note(description.impl_info_str(), 1);
}

void OneDnnSteps::add(const Program& program, const Arguments& arguments, const std::vector<int>& inputs) {
  const core::Problem problem = problem_of(inputs.empty() ? program : gradient(program, inputs));
  const auto backward = inputs.empty() ? std::nullopt : std::optional(Backward{problem_of(program), inputs});
  const Primitives primitives =
      make_primitives(record(problem, backward, leading_tag(problem), false).value(), arguments, post_ops_)
          .value();
  once_.push_back(primitives.prepare);
  timed_.push_back(primitives.run);
  note(primitives.implementations, primitives.count);
}

void OneDnnSteps::add(const Job& job) { timed_.push_back(job); }

void OneDnnSteps::save() {
  once_.insert(once_.end(), timed_.begin(), timed_.end());
  timed_.clear();
  implementations_.clear();
  count_ = 0;
}

Job OneDnnSteps::prepare() const {
  for (const Job& job : once_) job();
  return [jobs = timed_, memory = memory_] {
    for (const Job& job : jobs) job();
  };
}

void OneDnnSteps::note(const std::string& implementation, int calls) {
  count_ += calls;
  if (implementations_.find(implementation) != std::string::npos) return;
  implementations_ += (implementations_.empty() ? "" : " + ") + implementation;
}

}  // namespace eltjit::bench
