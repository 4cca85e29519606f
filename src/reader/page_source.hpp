#pragma once

#include <memory>
#include <optional>
#include <string>

#include "reader/stream_link.hpp"

namespace weir {

// What a source needs of the shard that it fetches for.
class PageReceiver {
 public:
  virtual ~PageReceiver() = default;

  // Where to start, when the source has no place of its own to go on from.
  virtual Position opening() = 0;
  virtual Urgency urgency() const = 0;
  virtual void on_call_ended(Duration took) = 0;
  // Each of these two is followed by `demand` or `reset`. `asked_at` is a time that the service's clock had
  // reached before it made the page.
  virtual void on_page(Page page, Timestamp asked_at) = 0;
  virtual void on_error(const Error& error) = 0;
};

struct SourceSetting {
  ReadContext& context;
  StreamLink& link;
  PageReceiver& receiver;
  std::string shard_id;
  UnpackOptions unpack;
};

// How the next page arrives, which is all that polling and fan-out differ in. It never retries by itself.
class PageSource {
 public:
  virtual ~PageSource() = default;

  // Whether to fetch more. A page that is under way still arrives.
  virtual void demand(bool wanted) = 0;
  // Abandons what is under way, and forgets its place.
  virtual void reset() = 0;
};

std::unique_ptr<PageSource> make_poller(SourceSetting setting);
std::unique_ptr<PageSource> make_subscriber(SourceSetting setting);

}  // namespace weir
