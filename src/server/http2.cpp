#include <nghttp2/nghttp2.h>

#include <map>
#include <optional>

#include "base/text.hpp"
#include "server/http.hpp"

namespace weir::server {
namespace {

std::string_view view(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

nghttp2_nv field(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

class Http2 final : public Protocol {
  using Then = Exchange::Chunk::Then;

 public:
  Http2(Handler& handler, std::function<void()> wake, int max_streams)
      : handler_{handler}, wake_{std::move(wake)} {
    nghttp2_session_callbacks* callbacks = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) != 0) throw std::bad_alloc{};
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session_callbacks_set_send_callback2(callbacks, send_frame);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, send_data);
    const int failure = nghttp2_session_server_new(&session_, callbacks, this);
    nghttp2_session_callbacks_del(callbacks);
    if (failure != 0) throw std::bad_alloc{};

    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, static_cast<std::uint32_t>(max_streams)},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1 << 20},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, Request::max_header_bytes}};
    nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings, std::size(settings));
    nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, Request::max_body_bytes);
  }
  Http2(const Http2&) = delete;
  Http2& operator=(const Http2&) = delete;
  ~Http2() override { nghttp2_session_del(session_); }

  void receive(std::string_view bytes) override {
    if (hung_up_) return;
    hung_up_ = nghttp2_session_mem_recv2(session_, reinterpret_cast<const std::uint8_t*>(bytes.data()),
                                         bytes.size()) < 0;
    for (const std::int32_t id : std::exchange(complete_, {})) begin_reply(id);
  }

  std::string_view pull() override {
    out_.clear();
    for (const std::int32_t id : std::exchange(woken_, {})) resume(id);
    if (!hung_up_ && nghttp2_session_send(session_) != 0) hung_up_ = true;
    return out_;
  }

  bool finished() const override {
    return hung_up_ ||
           (nghttp2_session_want_read(session_) == 0 && nghttp2_session_want_write(session_) == 0);
  }

 private:
  static constexpr std::size_t batch_bytes = 128 << 10;
  static constexpr std::size_t max_buffered_bytes = 4 * Request::max_body_bytes;  // Of unfinished requests.

  struct Stream {
    Request request;
    bool taken = false;  // The request is whole, or has been refused.
    std::unique_ptr<Exchange> exchange;
    bool head_sent = false;
    Exchange::Chunk chunk;
  };

  static Http2& of(void* self) { return *static_cast<Http2*>(self); }

  Stream* find(std::int32_t id) {
    const auto found = streams_.find(id);
    return found == streams_.end() ? nullptr : &found->second;
  }

  static int on_header(nghttp2_session*, const nghttp2_frame* frame, const std::uint8_t* name_bytes,
                       std::size_t name_size, const std::uint8_t* value_bytes, std::size_t value_size,
                       std::uint8_t, void* self) {
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) return 0;
    Request& request = of(self).streams_[frame->hd.stream_id].request;
    const std::string_view name = view(name_bytes, name_size), value = view(value_bytes, value_size);
    if (name == ":method") request.method = value;
    if (name == ":path") request.path = value;
    if (name == "x-amz-target") request.amz_target = value;
    if (name == "content-type") request.content_type = value;
    if (name == "content-length") request.expect_body(parse_number<std::size_t>(value).value_or(0));
    return 0;
  }

  static int on_data(nghttp2_session* session, std::uint8_t, std::int32_t id, const std::uint8_t* bytes,
                     std::size_t size, void* self) {
    Stream* stream = of(self).find(id);
    if (stream == nullptr || stream->taken) return 0;
    if (of(self).buffered_bytes_ + size > max_buffered_bytes) {
      stream->taken = true;
      return nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
    }
    stream->request.add_to_body(view(bytes, size));
    if (stream->request.defect == Request::Defect::none) of(self).buffered_bytes_ += size;
    return 0;
  }

  static int on_frame(nghttp2_session*, const nghttp2_frame* frame, void* self) {
    Stream* stream = of(self).find(frame->hd.stream_id);
    if (stream == nullptr || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)) return 0;
    const bool ready =
        (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0 || stream->request.defect != Request::Defect::none;
    if (ready && !std::exchange(stream->taken, true)) of(self).complete_.push_back(frame->hd.stream_id);
    return 0;
  }

  static int on_close(nghttp2_session*, std::int32_t id, std::uint32_t, void* self) {
    const auto closed = of(self).streams_.extract(id);
    if (closed) of(self).buffered_bytes_ -= closed.mapped().request.body.size();
    return 0;
  }

  void begin_reply(std::int32_t id) {
    Stream* stream = find(id);
    if (stream == nullptr) return;
    const Request request = std::exchange(stream->request, {});
    buffered_bytes_ -= request.body.size();
    stream->exchange = handler_.start(request, [this, id] {
      if (woken_.empty() || woken_.back() != id) woken_.push_back(id);
      wake_();
    });
    resume(id);
  }

  void resume(std::int32_t id) {
    Stream* stream = find(id);
    if (stream == nullptr) return;
    if (stream->head_sent) {
      nghttp2_session_resume_data(session_, id);
      return;
    }
    const Exchange::Start start = stream->exchange->start();
    if (start == Exchange::Start::hang_up) hung_up_ = true;
    if (start != Exchange::Start::send) return;

    const Exchange::Head head = stream->exchange->head();
    const std::string status = cat(head.status);
    std::vector fields{field(":status", status)};
    for (const auto& [name, value] : head.fields) fields.push_back(field(name, value));
    const nghttp2_data_provider2 body{.source = {.ptr = stream}, .read_callback = measure_data};
    nghttp2_submit_response2(session_, id, fields.data(), fields.size(), &body);
    stream->head_sent = true;
  }

  // Called only while the client's window is open, which is what holds a subscription back.
  static nghttp2_ssize measure_data(nghttp2_session*, std::int32_t, std::uint8_t*, std::size_t room,
                                    std::uint32_t* flags, nghttp2_data_source* source, void* self) {
    Stream& stream = *static_cast<Stream*>(source->ptr);
    Exchange::Chunk& chunk = stream.chunk;
    if (chunk.bytes.empty() && chunk.then == Then::more) chunk = stream.exchange->read();
    if (chunk.bytes.empty() && chunk.then != Then::end) {
      if (chunk.then == Then::hang_up) of(self).hung_up_ = true;
      return NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (chunk.bytes.size() <= room && chunk.then == Then::end) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<nghttp2_ssize>(std::min(room, chunk.bytes.size()));
  }

  static int send_data(nghttp2_session*, nghttp2_frame*, const std::uint8_t* header, std::size_t size,
                       nghttp2_data_source* source, void* self) {
    constexpr std::size_t header_size = 9;
    std::string& out = of(self).out_;
    std::string_view& bytes = static_cast<Stream*>(source->ptr)->chunk.bytes;
    out.append(view(header, header_size)).append(bytes.substr(0, size));
    bytes.remove_prefix(size);
    return out.size() < batch_bytes ? 0 : NGHTTP2_ERR_PAUSE;
  }

  static nghttp2_ssize send_frame(nghttp2_session*, const std::uint8_t* bytes, std::size_t size, int,
                                  void* self) {
    of(self).out_ += view(bytes, size);
    return static_cast<nghttp2_ssize>(size);
  }

  Handler& handler_;
  std::function<void()> wake_;
  nghttp2_session* session_ = nullptr;
  std::map<std::int32_t, Stream> streams_;
  std::vector<std::int32_t> complete_;  // Requests wait here so that they run outside nghttp2's callbacks.
  std::vector<std::int32_t> woken_;
  std::size_t buffered_bytes_ = 0;
  std::string out_;
  bool hung_up_ = false;
};

}  // namespace

std::unique_ptr<Protocol> make_http2(Handler& handler, std::function<void()> wake, int max_streams) {
  return std::make_unique<Http2>(handler, std::move(wake), max_streams);
}

}  // namespace weir::server
