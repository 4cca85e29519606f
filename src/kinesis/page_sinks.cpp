#include "kinesis/page_sinks.hpp"

#include <libdeflate.h>

#include <array>

#include "aws/errors.hpp"
#include "base/text.hpp"

namespace weir::kinesis {
namespace {

// A frame is a prelude (its size, the size of its headers, a CRC-32 of those two), the headers, the payload
// and a CRC-32 of all before. The CRT's decoder is not used because its CRC takes longer than decryption
// does.
class FrameReader final : public EventSink {
 public:
  FrameReader(const UnpackOptions& unpack, Admit admit, std::function<void(Page)> on_page)
      : unpack_{unpack}, admit_{std::move(admit)}, on_page_{std::move(on_page)} {}

  // A subscription is never retried by the transport once its body has begun.
  void begin(std::optional<std::size_t>, std::shared_ptr<aws::Window> window) override {
    window_ = std::move(window);
  }

  Result<void> write(std::string_view bytes) override {
    while (status_ && (!bytes.empty() || frame_.left == 0)) {
      const std::string_view piece = bytes.substr(0, frame_.left);
      bytes.remove_prefix(piece.size());
      frame_.left -= piece.size();
      if (frame_.part != Part::checksum && !piece.empty())
        frame_.crc = libdeflate_crc32(frame_.crc, piece.data(), piece.size());
      if (frame_.part == Part::payload) {
        payload(piece);
      } else {
        frame_.collected += piece;
      }
      if (status_ && frame_.left == 0) end_part(std::exchange(frame_.collected, {}));
    }
    return status_;
  }

  bool within_frame() const override { return frame_.part != Part::prelude || !frame_.collected.empty(); }

 private:
  static constexpr std::size_t prelude_bytes = 12;
  static constexpr std::size_t checksum_bytes = 4;
  enum class Part { prelude, headers, payload, checksum };

  struct Frame {
    Part part = Part::prelude;
    std::size_t left = prelude_bytes;  // Of the part.
    std::string collected;
    std::uint32_t crc = 0;
    std::size_t payload_bytes = 0;
    std::string error_code;
    std::string error_text;
    std::optional<PageDecoder> page;
  };

  static std::size_t big_endian(std::string_view bytes) {
    std::size_t number = 0;
    for (const char byte : bytes) number = number << 8 | static_cast<unsigned char>(byte);
    return number;
  }

  void refuse() { status_ = fail(ErrorCode::network, "an event frame is malformed or fails its checksum"); }

  void expect(Part part, std::size_t bytes) {
    frame_.part = part;
    frame_.left = bytes;
  }

  void end_part(const std::string& text) {
    switch (frame_.part) {
      case Part::prelude:
        return read_prelude(text);
      case Part::headers:
        read_headers(text);
        return expect(Part::payload, frame_.payload_bytes);
      case Part::payload:
        return expect(Part::checksum, checksum_bytes);
      case Part::checksum:
        return big_endian(text) == frame_.crc ? end_frame() : refuse();
    }
  }

  void read_prelude(std::string_view prelude) {
    const std::uint64_t total = big_endian(prelude.substr(0, 4));
    const std::uint64_t headers = big_endian(prelude.substr(4, 4));
    const std::uint64_t framing = prelude_bytes + headers + checksum_bytes;
    if (big_endian(prelude.substr(8)) != libdeflate_crc32(0, prelude.data(), 8)) return refuse();
    if (total < framing || total > PageDecoder::max_json_bytes) return refuse();
    frame_.payload_bytes = total - framing;
    expect(Part::headers, headers);
    admit_(total, window_);
  }

  // Each is the size of its name, the name, a type and a value. Only the strings matter here.
  void read_headers(std::string_view text) {
    constexpr std::size_t blob = 6;
    constexpr std::size_t string = 7;
    constexpr std::array<std::size_t, 10> size_by_type{0, 0, 1, 2, 4, 8, 0, 0, 8, 16};
    const auto take = [&](std::size_t size) {
      if (size > text.size()) refuse();
      const std::string_view taken = text.substr(0, size);
      text.remove_prefix(taken.size());
      return taken;
    };
    while (status_ && !text.empty()) {
      const std::string_view name = take(big_endian(take(1)));
      const std::size_t type = big_endian(take(1));
      if (type >= size_by_type.size()) return refuse();
      const std::string_view value =
          take(type == blob || type == string ? big_endian(take(2)) : size_by_type[type]);
      if (type == string) header(name, value);
    }
  }

  void header(std::string_view name, std::string_view value) {
    if (name == ":event-type" && value == "SubscribeToShardEvent")
      frame_.page.emplace(RecordFormat::kinesis, frame_.payload_bytes);
    if (name == ":exception-type" || name == ":error-code") frame_.error_code = value;
    if (name == ":error-message") frame_.error_text = value;
  }

  void payload(std::string_view bytes) {
    if (frame_.page) status_ = frame_.page->write(bytes);
    if (!frame_.error_code.empty()) frame_.error_text += bytes;
  }

  // Runs only once the frame's checksum has passed. Events of other types are skipped.
  void end_frame() {
    Frame frame = std::exchange(frame_, {});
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
