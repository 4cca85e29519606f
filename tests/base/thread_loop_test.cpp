#include "base/thread_loop.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <future>

namespace weir {
namespace {

TEST(ThreadLoop, KeepsTheOrderOfPostedAndDispatchedTasks) {
  ThreadLoop loop;
  std::vector<int> seen;
  std::promise<void> done;
  for (int i = 0; i < 2000; ++i) {
    Task task = [&seen, i] { seen.push_back(i); };
    i % 7 == 0 ? loop.post(std::move(task)) : loop.dispatch(std::move(task));
  }
  loop.post([&] { done.set_value(); });
  done.get_future().wait();
  EXPECT_EQ(seen.size(), 2000U);
  EXPECT_TRUE(std::ranges::is_sorted(seen));
}

TEST(ThreadLoop, FiresTimersInOrderExceptCancelledOnes) {
  ThreadLoop loop;
  std::string seen;
  std::promise<void> done;
  Timer first{loop}, cancelled{loop}, last{loop};
  {
    const auto turn = loop.lock();
    const Instant start = loop.now();
    last.at(start + 3ms, [&] { done.set_value(); });
    cancelled.at(start + 2ms, [&] { seen += "cancelled"; });
    first.at(start + 1ms, [&] { seen += "first"; });
    cancelled.cancel();
  }
  done.get_future().wait();
  loop.stop();
  loop.dispatch([&] { seen += "late"; });
  EXPECT_EQ(seen, "first");
}

}  // namespace
}  // namespace weir
