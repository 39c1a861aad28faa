// One run of a problem, a batch of logical indices at a time. Of its memory, only the results of reductions
// and scatters grow with the tensors.
#pragma once

#include "ref/scalar_operators.hpp"
#include "ref/schedule.hpp"
#include "ref/totals.hpp"

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace eltjit::ref {

// The oneDNN backend, the verify mode and the soak each replace some of its steps.
class Interpreter {
 public:
  // Takes all the memory that `run` needs.
  Interpreter(const Schedule& schedule, void* const* arguments);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  virtual ~Interpreter() = default;

  // Call it once.
  void run();

 protected:
  static constexpr std::int64_t widest = 8;  // The bytes of a value.

  // Fills a node's batch.
  virtual void evaluate(int index);
  // Takes `count` terms of a reduction, from place `first` in its operand's batch.
  virtual void accumulate(int index, std::int64_t first, std::int64_t count);
  // Puts those taken since the last time into an entry of the reduction's table.
  virtual void finish(int index, std::int64_t entry);
  // Replaces the terms in a scan's table by their running sums.
  virtual void scan(int index);
  virtual void write(int index);
  // Takes the batch's points of a share. `write_scatter` follows a tensor's last.
  virtual void scatter(int share, int tensor);
  virtual void write_scatter(int tensor);
  virtual void write_padding(const Padding& padding, const Row& row);

  const Schedule& schedule() const { return schedule_; }
  const core::Node& node_at(int node) const { return schedule_.problem.nodes[node]; }
  const core::Tensor& tensor_at(int tensor) const { return schedule_.problem.tensors[tensor]; }

  // The points of the batch.
  const std::vector<Row>& rows() const { return rows_; }
  std::int64_t count() const { return count_; }

  // An array of the node's type.
  template <class T = void>
  T* batch_of(int node) const {
    return reinterpret_cast<T*>(&batches_[node * schedule_.batch * widest]);
  }
  Operands operands_of(const core::Node& node) const;
  // That of its last operand, since the first may be a condition.
  DType operand_type_of(const core::Node& node) const;

  // For each point of the batch, the row-major position in a table that a list of indices names, or else -1.
  std::span<const std::int64_t> elements_named(int list, int tensor);

  // What an element of a scatter has got so far, if it is to be written.
  std::optional<Wide> scattered_at(int tensor, std::int64_t element) const;
  std::int64_t offset_in(int tensor, std::int64_t element) const;

  // The entries of a scan's table, a line along its axis at a time, in the order of their adding.
  void for_each_line(int index, const std::function<void(Run)>& visit) const;

  // Calls `visit(run, points before it)` for the runs that make up the batch.
  template <class Visit>
  void for_each_run(const Addressing& addressing, Visit visit) const {
    std::int64_t done = 0;
    for (const Row& row : rows_) {
      addressing.for_each_run(row, [&](Run run, std::int64_t before) { visit(run, done + before); });
      done += row.length;
    }
  }

 private:
  using Bytes = std::unique_ptr<std::byte[]>;

  struct Results {
    Bytes table;
    Total under_way;
  };

  // One for each element of a scatter, or of a last writer's table. Sums of floats are doubles here.
  struct Cells {
    std::vector<std::int64_t> values;
    std::vector<bool> is_named;
  };

  void read_table(int index);
  void note_writers(int index);
  void take_batch(Walk& walk);
  void reduce(const Pass& pass);
  void load_batch(int node, DType type, const void* data, const Addressing& addressing);
  Results& results_of(int node) { return results_[schedule_.table_numbers[node]]; }
  Total empty_total(int index) const;

  const Schedule& schedule_;
  void* const* arguments_;
  Bytes batches_;
  std::vector<Results> results_;
  std::map<int, Cells> cells_;  // By the last share, or the last writer.
  std::vector<std::int64_t> elements_;
  std::vector<Walk> walks_;  // Of the passes, then of the paddings.
  std::vector<Row> rows_;
  std::int64_t count_ = 0;
  std::int64_t terms_taken_ = 0;
};

// A scan's table starts with its terms, and each is the maximum of itself alone.
inline core::Reduction reduction_into_table(const core::Node& node) {
  return node.kind == core::Node::Kind::scan ? core::Reduction::max : node.reduction();
}

}  // namespace eltjit::ref
