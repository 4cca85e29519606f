#include "base/buffer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <deque>
#include <mutex>
#include <new>

namespace weir {
namespace {

constexpr std::size_t smallest_pooled = std::size_t{64} << 10;
constexpr std::size_t most_idle_bytes = std::size_t{24} << 20;

// Four sizes to each doubling: few enough to be reused, and at most a fifth is wasted.
std::size_t size_class(std::size_t size) {
  const std::size_t step = std::bit_floor(size) / 4;
  return (size + step - 1) / step * step;
}

class Pool {
 public:
  char* take(std::size_t size) {
    std::unique_lock lock{mutex_};
    // The newest is the likeliest to be in the processor's cache.
    const auto found = std::ranges::find(idle_, size, &Block::size);
    if (found != idle_.end()) {
      char* const data = found->data;
      idle_bytes_ -= size;
      idle_.erase(found);
      return data;
    }
    // Idle blocks of other sizes make way, so that they never add to the peak.
    trim_to(idle_bytes_ - std::min(idle_bytes_, size));
    lock.unlock();
    void* const mapped =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (mapped == MAP_FAILED) throw std::bad_alloc{};
    return static_cast<char*>(mapped);
  }

  void give(char* data, std::size_t size) {
    const std::scoped_lock lock{mutex_};
    idle_.push_front({data, size});
    idle_bytes_ += size;
    trim_to(most_idle_bytes);
  }

 private:
  struct Block {
    char* data;
    std::size_t size;
  };

  void trim_to(std::size_t bytes) {
    for (; idle_bytes_ > bytes; idle_.pop_back()) {
      munmap(idle_.back().data, idle_.back().size);
      idle_bytes_ -= idle_.back().size;
    }
  }

  std::mutex mutex_;
  std::deque<Block> idle_;  // Newest first.
  std::size_t idle_bytes_ = 0;
};

// Never destroyed, because a batch in a static object can outlive any order of destruction.
Pool& pool() {
  static Pool* const instance = new Pool;
  return *instance;
}

// AddressSanitizer can only watch memory that came from its own allocator.
bool pooled([[maybe_unused]] std::size_t size) {
#ifdef __SANITIZE_ADDRESS__
  return size >= smallest_pooled * 64;
#else
  return size >= smallest_pooled;
#endif
}

}  // namespace

Buffer::Buffer(std::size_t at_least) : size_{pooled(at_least) ? size_class(at_least) : at_least} {
  data_ = pooled(size_) ? pool().take(size_) : new char[size_];
}

Buffer::~Buffer() {
  if (pooled(size_)) {
    pool().give(data_, size_);
  } else {
    delete[] data_;
  }
}

}  // namespace weir
