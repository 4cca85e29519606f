#include "kinesis/page_sinks.hpp"

#include <aws/common/byte_buf.h>
#include <aws/event-stream/event_stream.h>

#include "aws/errors.hpp"
#include "base/text.hpp"

namespace weir::kinesis {
namespace {

class FrameReader final : public EventSink {
 public:
  FrameReader(const UnpackOptions& unpack, Admit admit, std::function<void(Page)> on_page)
      : unpack_{unpack}, admit_{std::move(admit)}, on_page_{std::move(on_page)} {
    const aws_event_stream_streaming_decoder_options options{
        .on_payload_segment = [](auto*, aws_byte_buf* bytes, std::int8_t,
                                 void* self) { of(self).payload(view(*bytes)); },
        .on_prelude = [](auto*, auto* prelude, void* self) { of(self).start_frame(prelude->total_len); },
        .on_header = [](auto*, auto*, auto* header, void* self) { of(self).header(*header); },
        .on_complete = [](auto*, std::uint32_t, void* self) { of(self).end_frame(); },
        .on_error = [](auto*, auto*, int, const char*, void*) {},  // `write` sees the failure.
        .user_data = this};
    aws_event_stream_streaming_decoder_init_from_options(&frames_, aws_default_allocator(), &options);
  }
  FrameReader(const FrameReader&) = delete;
  FrameReader& operator=(const FrameReader&) = delete;
  ~FrameReader() override { aws_event_stream_streaming_decoder_clean_up(&frames_); }

  // A subscription is never retried by the transport once its body has begun.
  void begin(std::optional<std::size_t>, std::shared_ptr<aws::Window> window) override {
    window_ = std::move(window);
  }

  Result<void> write(std::string_view bytes) override {
    const aws_byte_buf input = aws_byte_buf_from_array(bytes.data(), bytes.size());
    if (aws_event_stream_streaming_decoder_pump(&frames_, &input) != AWS_OP_SUCCESS && status_) {
      status_ = fail(ErrorCode::network, "an event frame is malformed or fails its checksum");
    }
    return status_;
  }

  bool within_frame() const override { return frames_.message_pos != 0; }

 private:
  struct Frame {
    std::size_t bytes = 0;
    std::string error_code;
    std::string error_text;
    std::optional<PageDecoder> page;
  };

  static FrameReader& of(void* self) { return *static_cast<FrameReader*>(self); }
  static std::string_view view(const aws_byte_buf& bytes) {
    return {reinterpret_cast<const char*>(bytes.buffer), bytes.len};
  }

  void start_frame(std::size_t bytes) {
    frame_ = {.bytes = bytes};
    if (status_) admit_(bytes, window_);
  }

  void header(aws_event_stream_header_value_pair& header) {
    if (header.header_value_type != AWS_EVENT_STREAM_HEADER_STRING) return;
    const std::string_view name = view(aws_event_stream_header_name(&header));
    const std::string_view value = view(aws_event_stream_header_value_as_string(&header));
    if (name == ":event-type" && value == "SubscribeToShardEvent")
      frame_.page.emplace(RecordFormat::kinesis, frame_.bytes);
    if (name == ":exception-type" || name == ":error-code") frame_.error_code = value;
    if (name == ":error-message") frame_.error_text = value;
  }

  void payload(std::string_view bytes) {
    if (!status_) return;
    if (frame_.page) status_ = frame_.page->write(bytes);
    if (!frame_.error_code.empty()) frame_.error_text += bytes;
  }

  // Runs only once the frame's checksum has passed. Events of other types are skipped.
  void end_frame() {
    Frame frame = std::exchange(frame_, {});
    if (!status_) return;
    if (!frame.error_code.empty()) {
      const auto body = Json::parse(frame.error_text);
      const aws::Fault fault{.code = frame.error_code,
                             .message = body ? (*body)["message"].text() : frame.error_text};
      status_ = std::unexpected{aws::to_error(fault, "", "")};
    } else if (frame.page) {
      status_ = std::move(*frame.page).finish(unpack_).transform(std::ref(on_page_));
    }
  }

  UnpackOptions unpack_;
  Admit admit_;
  std::function<void(Page)> on_page_;
  std::shared_ptr<aws::Window> window_;
  aws_event_stream_streaming_decoder frames_{};
  Frame frame_;
  Result<void> status_;
};

}  // namespace

void ReplySink::begin(std::optional<std::size_t> content_length, std::shared_ptr<aws::Window> window) {
  // One more than the limit, so that a reply past it fails instead of stalling.
  const std::size_t bytes = std::min(content_length.value_or(SIZE_MAX), PageDecoder::max_json_bytes + 1);
  decoder_.emplace(format_, bytes);
  admit_(bytes, window);
}

Result<Page> ReplySink::finish(const UnpackOptions& unpack) {
  if (!decoder_) return fail(ErrorCode::bad_data, "the reply is empty");
  return std::exchange(decoder_, std::nullopt).value().finish(unpack);
}

std::shared_ptr<EventSink> EventSink::create(const UnpackOptions& unpack, Admit admit,
                                             std::function<void(Page)> on_page) {
  return std::make_shared<FrameReader>(unpack, std::move(admit), std::move(on_page));
}

}  // namespace weir::kinesis
