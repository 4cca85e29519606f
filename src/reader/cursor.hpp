#pragma once

#include <optional>
#include <span>

#include "weir/snapshot.hpp"
#include "weir/stream.hpp"

namespace weir {

// How far one shard has been fetched, and what each new page means: which of its records are new, whether
// `until` is reached, and whether retention removed anything first. It makes no calls.
class Cursor {
 public:
  struct Rules {
    const StreamInfo& stream;
    std::optional<Timestamp> until;
    bool closed = false;
    bool unpacks = true;
  };

  struct Step {
    std::span<const Record> records;  // The new ones before `until`.
    bool gap = false;                 // Records before these may have expired unread.
    bool reopen = false;              // The page is of no use; ask again from `opening`.
    bool misplaced = false;           // The service refused a position that has not expired.
  };

  Cursor(const Rules& rules, const ShardProgress& from);

  // What to ask the service for. `now` is a time that its clock has reached.
  Position opening(Timestamp now);
  // `asked_at` is a time that its clock had reached before it made the page.
  Step advance(const Page& page, Timestamp asked_at);
  // For a position that the service refuses: reads from the oldest record, and skips up to the position.
  // Returns false if that is what was refused.
  bool fall_back();
  // For a start at a time that gets no answer: tries the oldest record instead, once, and goes back to the
  // time if that is far behind. Returns whether to ask again.
  bool try_oldest();
  // For a shard that the service no longer has. Returns whether records may have been lost with it.
  bool expire(Timestamp now);

  const Position& position() const { return position_; }
  std::optional<Timestamp> read_through() const { return through_; }
  bool at_shard_end() const { return position_.kind == Position::Kind::shard_end; }
  bool at_bound() const { return at_bound_; }
  // Whether the last page showed that there is nothing more for now.
  bool caught_up() const { return caught_up_; }

 private:
  bool is_old(Timestamp time, Timestamp now) const;
  bool may_have_expired(Timestamp now) const { return through_ && is_old(*through_, now); }
  bool shows_tip(const Page& page) const;
  Step audit(const Page& page, Timestamp asked_at);
  std::span<const Record> new_records(const Page& page) const;
  void reach(Timestamp time);

  Rules rules_;
  Position position_;
  std::optional<Timestamp> through_;
  int empty_pages_ = 0;
  bool caught_up_ = false;
  bool at_bound_ = false;
  bool tried_oldest_ = false;

  // These last until the position next moves.
  bool from_oldest_ = false;
  bool refused_ = false;
  bool on_trial_ = false;
  bool auditing_ = false;  // The position's own record was asked for, to see whether it is still there.
  bool audited_ = false;
};

}  // namespace weir
