#include "dispatch/cache.hpp"

#include "core/immortal.hpp"
#include "dispatch/settings.hpp"

#include <algorithm>
#include <utility>

namespace eltjit::dispatch {
namespace {

// Estimates, on the high side, of what cannot be asked for its size.
constexpr std::size_t listing_bytes = 384;
constexpr std::size_t allocator_bytes = 384;
constexpr std::size_t unknowns_bytes = 16 << 10;
constexpr std::size_t onednn_bytes_per_node = 16 << 10;

std::size_t footprint(const detail::KernelState& state) {
  const core::Problem& problem = state.problem;
  const std::size_t problem_bytes = problem.tensors.capacity() * (sizeof(core::Tensor) + 64) +
                                    problem.nodes.capacity() * sizeof(core::Node);
  std::size_t bytes = sizeof(state) + problem_bytes + state.passed_over.capacity() + allocator_bytes;
  if (state.checker) bytes += 2 * footprint(*state.checker);
  if (state.code) bytes += state.code->footprint();
  for (const jit::RunOrder::Variant& variant : state.run_order.variants) {
    bytes += sizeof(variant) + variant.passes.capacity() * sizeof(jit::RunOrder::Pass);
  }
  if (state.run_order.unknowns) bytes += unknowns_bytes;
  if (state.fallback) bytes += 2 * problem_bytes;
  if (state.backend == Backend::onednn) bytes += problem.nodes.size() * onednn_bytes_per_node;
  return bytes;
}

}  // namespace

Cache::Entry::Entry(const Request& request, Pointer made)
    : key(request), kernel(std::move(made)), bytes(sizeof(Entry) + key.bytes() + footprint(*kernel)) {}

Cache::Pointer Cache::find(const Request& request) {
  Front& front = fronts_[own_front()];
  {
    const std::lock_guard lock(front.mutex);
    if (const Listing* listing = look_up(front.index, request)) {
      front.hits.store(front.hits.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
      std::atomic<bool>& was_used = listing->entry->was_used;
      if (!was_used.load(std::memory_order_relaxed)) was_used.store(true, std::memory_order_relaxed);
      return listing->kernel;
    }
  }
  const std::lock_guard lock(mutex_);
  const Listing* listing = look_up(index_, request);
  if (listing == nullptr) return nullptr;
  ++counts_.hits;
  listing->entry->was_used = true;
  return list_in_own_front(*listing->entry);
}

Cache::Pointer Cache::insert(const Request& request, const Pointer& made) {
  std::list<Entry> added;
  Entry& entry = added.emplace_back(request, made);

  const std::lock_guard lock(mutex_);
  ++counts_.misses;
  if (const Listing* listing = look_up(index_, request)) return list_in_own_front(*listing->entry);
  if (made->was_short_of_memory || entry.bytes + listing_bytes > capacity()) return made;
  evict_to(capacity() - entry.bytes - listing_bytes);  // First, so that the newcomer is not what goes.
  index_.emplace(request.hash(), Listing{&entry, nullptr});
  queue_.splice(queue_.end(), added);
  counts_.bytes += entry.bytes;
  return list_in_own_front(entry);
}

CacheStats Cache::stats() {
  const std::lock_guard lock(mutex_);
  CacheStats stats = counts_;
  for (const Front& front : fronts_) stats.hits += front.hits.load(std::memory_order_relaxed);
  stats.kernels = queue_.size();
  stats.capacity = capacity();
  return stats;
}

void Cache::set_capacity(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  capacity_ = bytes;
  evict_to(capacity());
}

void Cache::forget_readers() {
  for (Front& front : fronts_) std::construct_at(&front.mutex);
}

const Cache::Listing* Cache::look_up(const Index& index, const Request& request) {
  // Equal hashes are neighbours. `equal_range` would touch the next listing even on a hit.
  for (auto it = index.find(request.hash()); it != index.end() && it->first == request.hash(); ++it) {
    if (it->second.entry->key.matches(request)) return &it->second;
  }
  return nullptr;
}

void Cache::unlist(Index& index, const Entry& entry) {
  const auto [first, last] = index.equal_range(entry.key.hash());
  index.erase(std::find_if(first, last, [&](const auto& item) { return item.second.entry == &entry; }));
  if (index.empty()) index = Index();  // Frees the buckets.
}

// The thread-local has no destructor, which would keep the library from being unloaded.
std::size_t Cache::own_front() {
  static constinit std::atomic<std::size_t> threads{0};
  static constinit thread_local std::size_t front = front_count;
  if (front == front_count) front = threads.fetch_add(1, std::memory_order_relaxed) % front_count;
  return front;
}

std::size_t Cache::capacity() {
  if (!capacity_) capacity_ = settings().cache_bytes;
  return *capacity_;
}

Cache::Pointer Cache::list_in_own_front(Entry& entry) {
  // The padding keeps the reference count, which lies just before, away from other threads' counts.
  struct Share {
    Pointer kernel;
    std::array<std::byte, line_pair_bytes> padding;
  };

  Pointer kernel = entry.kernel;
  if (const std::size_t own = own_front(); !entry.fronts[own]) {
    try {
      kernel = Pointer(std::make_shared<Share>(Share{entry.kernel, {}}), entry.kernel.get());
      const std::lock_guard lock(fronts_[own].mutex);
      fronts_[own].index.emplace(entry.key.hash(), Listing{&entry, kernel});
      entry.fronts[own] = true;
      entry.bytes += listing_bytes;
      counts_.bytes += listing_bytes;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a listing only saves time.
    }
  }
  evict_to(capacity());
  return kernel;
}

// Second chance: a kernel that was used since the last visit goes to the back of the queue.
void Cache::evict_to(std::size_t bytes) {
  for (std::size_t chances = queue_.size(); counts_.bytes > bytes;) {
    Entry& entry = queue_.front();
    if (chances > 0 && entry.was_used.exchange(false, std::memory_order_relaxed)) {
      --chances;
      queue_.splice(queue_.end(), queue_, queue_.begin());
      continue;
    }
    for (std::size_t i = 0; entry.fronts.any(); entry.fronts.reset(i++)) {
      if (!entry.fronts[i]) continue;
      const std::lock_guard lock(fronts_[i].mutex);
      unlist(fronts_[i].index, entry);
    }
    unlist(index_, entry);
    counts_.bytes -= entry.bytes;
    ++counts_.evictions;
    queue_.pop_front();
  }
}

Cache& cache() { return core::immortal<Cache>(); }

}  // namespace eltjit::dispatch
