#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "producer/pending_record.hpp"

namespace weir::producer {

// Gives each record a block of its own, and recycles blocks by size, so that steady writing allocates
// nothing. In shared arenas, a few records for a slow shard would pin all the memory.
class RecordPool {
 public:
  // Spare blocks are freed as needed to keep them and the used ones within `limit`.
  explicit RecordPool(std::size_t limit) : limit_{limit} {}
  RecordPool(const RecordPool&) = delete;
  RecordPool& operator=(const RecordPool&) = delete;
  ~RecordPool() { shrink_spare_to(0); }

  // What a record takes whose key and data have this many bytes.
  static std::size_t block_size(std::size_t bytes);
  static std::size_t block_size(const PendingRecord& record) {
    return block_size(record.key_size + record.data_size);
  }

  PendingRecord& create(std::string_view key, std::string_view data);
  void destroy(PendingRecord& record);
  // Frees the spare memory that was not needed since the last call.
  void trim();

  std::size_t used_bytes() const { return used_; }
  std::size_t spare_bytes() const { return spare_; }

 private:
  struct Spare {
    Spare* next;
    std::size_t size;
  };

  static constexpr std::size_t sizes_per_doubling = 8;

  Spare*& spares_of(std::size_t block_size);
  void shrink_spare_to(std::size_t bytes);

  std::size_t limit_;
  std::size_t used_ = 0;
  std::size_t spare_ = 0;
  std::size_t least_spare_ = 0;
  std::array<Spare*, 64 * sizes_per_doubling> spares_{};
};

}  // namespace weir::producer
