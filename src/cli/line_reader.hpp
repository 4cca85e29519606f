#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "sink/files.hpp"

namespace weir::cli {

struct LineOptions {
  std::size_t max_bytes = 0;
  bool skip_blank = true;
  std::function<void()> before_waiting;  // Called when the input has nothing more for now.
};

struct Line {
  std::string_view text;     // Without its ending or a byte-order mark. It lasts until the next line is read.
  std::uint64_t number = 0;  // From 1.
  bool too_long = false;     // The text was skipped.
};

inline std::string input_name(const std::string& path) { return path == "-" ? "stdin" : path; }

// The lines of a file, or of stdin for "-", in bounded memory. Throws Error if they cannot be read.
class LineReader {
 public:
  LineReader(const std::string& path, std::stop_token stop, LineOptions options);

  // Empty at the end of the input, or after a stop request, which also ends a wait.
  std::optional<Line> next();
  // After a stop: whether input had arrived that `next` did not give.
  bool has_unread();

  const std::string& name() const { return name_; }
  std::uint64_t bytes_taken() const { return bytes_read_ - unread().size(); }

 private:
  std::optional<Line> take_line();
  bool wait_for_input();
  void read_more();
  void refuse_other_encodings(std::string_view start) const;
  std::string_view unread() const { return std::string_view{buffer_}.substr(start_); }

  std::string name_;
  std::stop_token stop_;
  LineOptions options_;
  Descriptor file_;
  std::string buffer_;
  std::size_t start_ = 0;     // Of the next line in the buffer.
  std::size_t searched_ = 0;  // The bytes after `start_` that are known to hold no newline.
  std::uint64_t number_ = 0;
  std::uint64_t bytes_read_ = 0;
  bool skipping_ = false;
  bool ended_ = false;
};

}  // namespace weir::cli
