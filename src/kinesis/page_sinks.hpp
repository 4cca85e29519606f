#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "aws/runtime.hpp"
#include "kinesis/page_decoder.hpp"

// Reply bodies that become pages. Everything here runs on an I/O thread.
namespace weir::kinesis {

// Told the size of each page before it comes in. It opens the window by that much, now or later.
using Admit = std::function<void(std::size_t bytes, const std::shared_ptr<aws::Window>& window)>;

// The body of a GetRecords reply.
class ReplySink final : public aws::BodySink {
 public:
  ReplySink(RecordFormat format, Admit admit) : format_{format}, admit_{std::move(admit)} {}

  void begin(std::optional<std::size_t> content_length, std::shared_ptr<aws::Window> window) override;
  Result<void> write(std::string_view bytes) override { return decoder_->write(bytes); }
  Result<Page> finish(const UnpackOptions& unpack);

 private:
  RecordFormat format_;
  Admit admit_;
  std::optional<PageDecoder> decoder_;
};

// The event stream of a subscription. An exception sent within it comes out of `write`.
class EventSink : public aws::BodySink {
 public:
  static std::shared_ptr<EventSink> create(const UnpackOptions& unpack, Admit admit,
                                           std::function<void(Page)> on_page);

  virtual bool within_frame() const = 0;
};

}  // namespace weir::kinesis
