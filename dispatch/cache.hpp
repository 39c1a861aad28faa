// The bounded cache of kernels.
//
// Each thread reads through a front of its own, which lists the kernels that it has asked for. A front hands
// out pointers with their own reference count, so a hit writes to no memory that another thread uses.
// Fronts change only under the cache's mutex, and eviction reaches into them: none keeps a kernel alive.
#pragma once

#include "dispatch/kernel_state.hpp"
#include "dispatch/request.hpp"

#include <array>
#include <atomic>
#include <bitset>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <unordered_map>

namespace eltjit::dispatch {

class Cache {
 public:
  using Pointer = std::shared_ptr<const detail::KernelState>;

  // Null on a miss. Allocates only the first time that a thread finds a kernel that another made.
  Pointer find(const Request& request);
  // Counts a miss. Returns `made`, or its equal if another thread was quicker.
  Pointer insert(const Request& request, const Pointer& made);

  CacheStats stats();
  void set_capacity(std::size_t bytes);

  // For `fork`: the mutex stops every change, and the child forgets the threads that were only reading.
  std::mutex& mutex() { return mutex_; }
  void forget_readers();

 private:
  // Threads take fronts in turn, so they share one only when there have been more than this.
  static constexpr std::size_t front_count = 256;
  static constexpr std::size_t line_pair_bytes = 128;  // Cache lines are fetched in pairs.

  struct Entry {
    Entry(const Request& request, Pointer made);

    Key key;
    Pointer kernel;
    std::size_t bytes;
    std::bitset<front_count> fronts;    // Those that list it.
    std::atomic<bool> was_used{false};  // Since eviction last came by.
  };

  struct Listing {
    Entry* entry;
    Pointer kernel;
  };
  using Index = std::unordered_multimap<std::uint64_t, Listing>;

  struct alignas(line_pair_bytes) Front {
    std::mutex mutex;
    Index index;
    std::atomic<std::uint64_t> hits{0};
  };

  static const Listing* look_up(const Index& index, const Request& request);
  static void unlist(Index& index, const Entry& entry);
  static std::size_t own_front();

  // These need the mutex.
  std::size_t capacity();
  Pointer list_in_own_front(Entry& entry);
  void evict_to(std::size_t bytes);

  std::array<Front, front_count> fronts_;
  std::mutex mutex_;
  std::list<Entry> queue_;  // The next to go is first.
  Index index_;
  std::optional<std::size_t> capacity_;  // The environment's, until it is set.
  CacheStats counts_;                    // Without the fronts' hits.
};

Cache& cache();

}  // namespace eltjit::dispatch
