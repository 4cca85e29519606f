#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/backoff.hpp"
#include "group/context.hpp"
#include "weir/consumer.hpp"

namespace weir::group {

struct OpenedStream {
  GroupStream stream;
  std::vector<Shard> listing;
};

// Finds and lists the streams, and only then opens the table, so that a mistyped stream creates nothing.
class Startup {
 public:
  // `done` runs in a task of its own, and may destroy this. It retries the table until it is destroyed.
  Startup(Context& context, std::string group, std::vector<std::string> streams, Position start,
          Callback<std::vector<OpenedStream>> done);

 private:
  void open_next_stream();
  void on_described(const std::string& name, StreamInfo info);
  void open_table();
  void finish(Result<std::vector<OpenedStream>> result);

  Context& context_;
  const std::string group_;
  const std::vector<std::string> names_;
  const Position start_;
  Callback<std::vector<OpenedStream>> done_;
  std::vector<OpenedStream> opened_;
  Backoff backoff_{100ms, 2s};
  Timer timer_;
  Epoch epoch_;
};

// Looks at a stream's rows as they first are, before anything is written. It refuses rows that cannot be this
// stream's or that hold no position, and says so when the stored positions override the start that was given.
Result<void> check_first_rows(const GroupStream& stream, std::span<const Lease> rows,
                              std::span<const Shard> listing, const ConsumerOptions& options,
                              const Logger& log);

}  // namespace weir::group
