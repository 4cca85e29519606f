#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>

#include "weir/consumer.hpp"
#include "weir/record_format.hpp"

// Drains streams to files. Link weir::sink.
namespace weir {

struct FileSinkOptions {
  std::string to;  // A directory, which is created if it is missing, or "s3://BUCKET/PREFIX".
  // Where the records go that could not be decoded or parsed. By default ".failures" within `to`.
  std::string failures_to;
  FormatOptions format;
  bool file_per_record = false;  // The delimiter is then empty by default.

  std::size_t max_file_bytes = 10 << 20;                         // A larger record gets a file to itself.
  std::chrono::milliseconds max_wait = std::chrono::seconds{5};  // From a file's first record to its writing.
  // For the unwritten files of all shards together. At this size the oldest are written early.
  std::size_t max_buffered_bytes = 64 << 20;
  std::size_t threads = 4;  // Shards that are written at once.
  // Whether to keep trying after a failure that can pass, such as a full disk. If not, `run` throws it.
  bool retry = true;
};

// Of what this worker has written, or found already written. These only rise.
struct SinkCounters {
  std::uint64_t files = 0;
  std::uint64_t records = 0;
  std::uint64_t failed_records = 0;  // Not among `records`.
  std::uint64_t bytes = 0;
};

// A worker of a group that puts each record in exactly one file, whichever workers crash, freeze or leave.
//
// A file's range of records is stored as a prepared checkpoint first. The file then appears whole, synced and
// never in place of another, and the checkpoint follows. A worker that finds a prepared range builds exactly
// that file again. So every worker of the group must be a FileSink with the same destination.
class FileSink {
 public:
  // Checks the destination, then joins the group as Consumer does. Throws Error.
  FileSink(const Client& client, ConsumerOptions consumer, FileSinkOptions options,
           std::stop_token stop = {});
  FileSink(FileSink&&) noexcept;
  FileSink& operator=(FileSink&&) noexcept;
  ~FileSink();

  // Call it once. It writes until a stop request or the consumer's bound, then writes what it holds and
  // leaves the group, within the drain timeout. It throws what retrying cannot fix, and then too nothing is
  // lost.
  StopReport run(std::stop_token stop = {});

  // Any thread may call these two.
  const Consumer& consumer() const;
  SinkCounters counters() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir
