// oneDNN primitives that are chosen by hand, and called in turn.
#pragma once

#include "bench/harness/tape.hpp"
#include "bench/harness/timer.hpp"

#include <dnnl.hpp>

#include <map>

namespace eltjit::bench {

// Adding a step that oneDNN lacks throws.
class OneDnnSteps {
 public:
  // With `post_ops`, the operators of a program fuse where oneDNN can.
  explicit OneDnnSteps(bool post_ops) : post_ops_(post_ops) {}

  bool has_post_ops() const { return post_ops_; }

  // Zeroed.
  void* temporary(std::size_t bytes);
  // Arguments that the primitive does not take are ignored.
  void add(const dnnl::primitive_desc_base& description, const std::map<int, void*>& arguments);
  // Elementwise operators and sums, or with `inputs` their gradient.
  void add(const Program& program, const Arguments& arguments, const std::vector<int>& inputs = {});
  // Work on a few elements, for which there is no primitive.
  void add(const Job& job);
  // The steps so far are a forward pass that keeps its results: they run once, and are not timed.
  void save();

  const std::string& implementations() const { return implementations_; }
  int count() const { return count_; }
  bool has_reference_code() const { return implementations_.find("ref") != std::string::npos; }
  // Runs the saved steps, and gives the others.
  Job prepare() const;

 private:
  void note(const std::string& implementation, int calls);

  bool post_ops_;
  std::vector<std::shared_ptr<std::byte>> memory_;
  std::vector<Job> once_;
  std::vector<Job> timed_;
  std::string implementations_;
  int count_ = 0;
};

}  // namespace eltjit::bench
