#pragma once

#include <cstddef>
#include <utility>

namespace weir {

// Uninitialised bytes. Large buffers come from a pool for the whole process, which spares the page faults of
// fresh memory and, unlike malloc, hands what it does not keep back to the system. Any thread may destroy
// one.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(std::size_t at_least);
  Buffer(Buffer&& other) noexcept
      : data_{std::exchange(other.data_, nullptr)}, size_{std::exchange(other.size_, 0)} {}
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Buffer();

  char* data() const { return data_; }
  std::size_t size() const { return size_; }

 private:
  char* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace weir
