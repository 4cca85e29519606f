#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "kinesis/record_json.hpp"

namespace weir::kinesis {

// Turns one reply or event into a Page while it arrives.
//
// The text is cut between records into small documents, each parsed while it is still in the processor's
// cache, so a large reply is never held twice. A cut is only a guess until the parser has accepted the piece.
// After the first piece, records in the usual spelling go through `scan_records` instead.
class PageDecoder {
 public:
  // The service's largest page is 10 MiB of records, and an event frame holds at most this much.
  static constexpr std::size_t max_json_bytes = std::size_t{24} << 20;

  // `json_bytes` is the size expected; it only guides allocation.
  PageDecoder(RecordFormat format, std::size_t json_bytes);

  Result<void> write(std::string_view json);
  Result<Page> finish(const UnpackOptions& unpack) &&;

 private:
  void take(std::string_view part);
  bool scan_waiting_records(std::string_view& part);
  void parse_up_to(std::size_t cut);
  void expect_rest();

  RecordFormat format_;
  std::size_t expected_bytes_;
  std::size_t received_bytes_ = 0;
  bool cutting_;
  std::string text_;  // What has arrived and is not parsed yet.
  std::shared_ptr<PageStorage> storage_ = std::make_shared<PageStorage>();
  PageFields fields_;
};

}  // namespace weir::kinesis
