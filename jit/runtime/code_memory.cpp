// Pages are cut from a few large private regions. A region starts writable and a page is sealed once it is
// written. A freed page stays sealed, so that the kernel merges it with its neighbours, until it is opened
// as part of the region's one window. So a region is four mappings, whatever the pattern of live code in it.
#include "jit/runtime/code_memory.hpp"

#include "core/errors.hpp"
#include "core/immortal.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <list>
#include <system_error>
#include <utility>
#include <vector>

namespace eltjit::jit {
namespace {

constexpr std::size_t page_bytes = 4096;
constexpr std::size_t region_pages = 2048;
// So many pages are opened for writing at once, and so many freed ones stay resident. Most kernels then cost
// one system call and no page fault.
constexpr std::size_t window_pages = 16;
constexpr std::uint8_t breakpoint = 0xCC;

std::size_t pages_for(std::size_t bytes) {
  return std::max<std::size_t>(1, (bytes + page_bytes - 1) / page_bytes);
}

[[noreturn]] void fail_system_call(const char* name) {
  const int number = errno;
  const std::string cause = std::generic_category().message(number);
  if (number == ENOMEM || number == EAGAIN) {
    core::fail(Error::Code::out_of_memory, "there is no memory for code (", name, ": ", cause, ")");
  }
  core::fail(Error::Code::unsupported, "the process is denied executable memory (", name, ": ", cause, ")");
}

class Region {
 public:
  explicit Region(std::size_t pages) : pages_(pages, Page::fresh) {
    void* base =
        mmap(nullptr, size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED) fail_system_call("mmap");
    base_ = static_cast<std::uint8_t*>(base);
    madvise(base_, size(), MADV_NOHUGEPAGE);  // Sealing would only split a huge page again.
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { munmap(base_, size()); }

  bool is_empty() const { return used_ == 0; }
  bool holds(const std::uint8_t* start) const { return start >= base_ && start < base_ + size(); }

  // Null if there is no room.
  std::uint8_t* place(std::span<const std::uint8_t> bytes) {
    const std::size_t count = pages_for(bytes.size());
    if (window_.size() < count && !move_window(count)) return nullptr;
    const std::span<Page> run = window_.first(count);
    std::uint8_t* start = start_of(run);
    std::memcpy(start, bytes.data(), bytes.size());
    std::memset(start + bytes.size(), breakpoint, count * page_bytes - bytes.size());
    protect(run, PROT_READ | PROT_EXEC);

    window_ = window_.subspan(count);

    spare_ -= std::ranges::count(run, Page::spare);
    used_ += count;
    std::ranges::fill(run, Page::used);
    return start;
  }

  void release(std::uint8_t* start, std::size_t count) {
    const std::size_t first = (start - base_) / page_bytes;
    const bool keep = spare_ + count <= window_pages;
    if (keep) {
      spare_ += count;
    } else {
      madvise(start, count * page_bytes, MADV_DONTNEED);
    }
    std::ranges::fill(std::span(pages_).subspan(first, count), keep ? Page::spare : Page::discarded);
    used_ -= count;
    first_free_ = std::min(first_free_, first);
  }

 private:
  // Outside the window, only a fresh page is writable.
  enum class Page : std::uint8_t { fresh, used, spare, discarded };

  std::size_t size() const { return pages_.size() * page_bytes; }

  std::uint8_t* start_of(std::span<Page> run) const {
    return base_ + (run.data() - pages_.data()) * page_bytes;
  }

  void protect(std::span<Page> run, int access) const {
    if (mprotect(start_of(run), run.size() * page_bytes, access) != 0) fail_system_call("mprotect");
  }

  // Empty if there is none.
  std::span<Page> free_run(std::size_t count) {
    if (count > pages_.size() - used_) return {};
    while (pages_[first_free_] == Page::used) ++first_free_;
    const std::span<Page> rest = std::span(pages_).subspan(first_free_);
    const auto first = std::search_n(rest.begin(), rest.end(), count, Page::used, std::not_equal_to());
    return {first, first == rest.end() ? 0 : count};
  }

  bool move_window(std::size_t count) {
    std::span<Page> next = free_run(std::max(count, window_pages));
    if (next.empty()) next = free_run(count);
    if (next.empty()) return false;
    // Fresh pages come last, so only those before them need a change.
    const auto once_sealed = [](std::span<Page> run) {
      return std::span(run.begin(), std::ranges::find(run, Page::fresh));
    };
    if (const auto left = once_sealed(std::exchange(window_, {})); !left.empty())
      protect(left, PROT_READ | PROT_EXEC);
    if (const auto opened = once_sealed(next); !opened.empty()) protect(opened, PROT_READ | PROT_WRITE);
    window_ = next;
    return true;
  }

  std::vector<Page> pages_;
  std::span<Page> window_;  // Free and writable.
  std::uint8_t* base_ = nullptr;
  std::size_t first_free_ = 0;  // No page before it is free.
  std::size_t used_ = 0;
  std::size_t spare_ = 0;
};

struct Pool {
  std::mutex mutex;
  std::list<Region> regions;
};

Pool& pool() { return core::immortal<Pool>(); }

std::uint8_t* place(std::span<const std::uint8_t> bytes) {
  const std::lock_guard lock(pool().mutex);
  for (Region& region : pool().regions) {
    if (std::uint8_t* start = region.place(bytes)) return start;
  }
  return pool().regions.emplace_back(std::max(region_pages, pages_for(bytes.size()))).place(bytes);
}

}  // namespace

Code::Code(std::span<const std::uint8_t> bytes) : start_(place(bytes)), size_(bytes.size()) {}

Code::~Code() {
  const std::lock_guard lock(pool().mutex);
  std::list<Region>& regions = pool().regions;
  const auto home = std::ranges::find_if(regions, [&](const Region& region) { return region.holds(start_); });
  home->release(start_, pages_for(size_));
  // One empty region stays, or making and dropping one kernel in turn could map and unmap it each time.
  if (home->is_empty() && std::ranges::count_if(regions, &Region::is_empty) > 1) regions.erase(home);
}

std::size_t Code::footprint() const { return pages_for(size_) * page_bytes; }

std::mutex& code_memory_mutex() { return pool().mutex; }

void trim_code_memory() {
  const std::lock_guard lock(pool().mutex);
  pool().regions.remove_if([](const Region& region) { return region.is_empty(); });
}

}  // namespace eltjit::jit
