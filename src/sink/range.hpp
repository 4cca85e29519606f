#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sink/destination.hpp"
#include "weir/group.hpp"
#include "weir/record_format.hpp"
#include "weir/sink.hpp"

// Turns a run of one shard's records into files, with no I/O. The same records, id and layout always give the
// same files, which is what lets another worker finish a range.
namespace weir::sink {

// All that decides the files' content, with its working memory. One thread at a time.
struct Layout {
  Layout(FormatOptions format_options, bool per_record);

  FormatOptions options;
  bool file_per_record;
  RecordFormat format;
  std::string scratch;
};

struct Range {
  std::string id;  // Random, so that files written after a reset have new names.
  std::vector<File> files;
  std::vector<File> failures;
  PreparedCheckpoint prepared;
  SinkCounters counters;
  std::size_t cost = 0;  // About the memory that it holds.

  bool rebuilt = false;  // An earlier worker prepared it.
  // Set if the records now differ from those prepared, because of retention or other reading options: the
  // names that the earlier worker gave its two files. One that it had no use for is empty.
  struct Names {
    std::string file;
    std::string failures;
    bool operator==(const Names&) const = default;
  };
  std::optional<Names> earlier_names;
};

class RangeBuilder {
 public:
  RangeBuilder(const HeldShard& shard, std::shared_ptr<Layout> layout, std::size_t max_file_bytes);
  // For the range that the shard has prepared, in the layout of that time. Empty if no sink has prepared one.
  // Throws Error for one of a later version.
  static std::optional<RangeBuilder> resume(const HeldShard& shard);

  // Takes records from the front until the range is complete, and returns how many.
  std::size_t add(std::span<const Record> records);
  bool complete() const { return complete_; }
  // Whether its end is fixed, so that it must not be finished early.
  bool rebuilding() const { return range_.rebuilt; }
  bool empty() const { return records_ == 0; }
  std::size_t cost() const { return range_.cost; }

  Range finish() &&;

 private:
  struct Place {
    std::string sequence;
    std::uint32_t sub_sequence = 0;
  };
  // A file that is being filled.
  struct Output {
    std::vector<std::string> pieces;
    Place first;
    Place last;
    std::uint64_t records = 0;
    std::size_t bytes = 0;
  };

  bool add(const Record& record);
  void note(Output& output, const Record& record, std::size_t bytes);
  void store_piece(Output& output, std::string& text);
  void close_files();
  std::string close_file(Output& output, std::string_view extension, std::vector<File>& files);
  std::string state() const;

  std::string stream_;
  std::string shard_id_;
  std::shared_ptr<Layout> layout_;
  std::size_t max_file_bytes_;
  Place end_;  // Of a range that is being rebuilt.

  Output values_;
  Output failures_;
  Range::Names names_;
  Place last_;
  std::uint64_t records_ = 0;
  bool complete_ = false;
  Range range_;
};

}  // namespace weir::sink
