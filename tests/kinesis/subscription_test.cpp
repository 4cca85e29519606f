#include <aws/checksums/crc.h>
#include <gtest/gtest.h>

#include "base/text.hpp"
#include "kinesis/inbox.hpp"
#include "kinesis/page_sinks.hpp"
#include "support/virtual_loop.hpp"

namespace weir::kinesis {
namespace {

std::string big_endian(std::size_t value, int bytes) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

std::string with_crc(const std::string& bytes) {
  const auto* data = reinterpret_cast<const std::uint8_t*>(bytes.data());
  return bytes + big_endian(aws_checksums_crc32_ex(data, bytes.size(), 0), 4);
}

std::string frame(const std::string& kind, const std::string& type, const std::string& payload) {
  const auto header = [](const std::string& name, const std::string& value) {
    return cat(big_endian(name.size(), 1), name, "\x07", big_endian(value.size(), 2), value);
  };
  const std::string headers = header(":message-type", kind) + header(":" + kind + "-type", type);
  const std::string prelude =
      big_endian(16 + headers.size() + payload.size(), 4) + big_endian(headers.size(), 4);
  return with_crc(with_crc(prelude) + headers + payload);
}

std::string event(int number) {
  return frame("event", "SubscribeToShardEvent",
               cat(R"({"Records":[{"SequenceNumber":")", number,
                   R"(","Data":"eA=="}],"ContinuationSequenceNumber":")", number, "\"}"));
}

struct CountingWindow : aws::Window {
  std::size_t opened = 0;
  void open(std::size_t bytes) override { opened += bytes; }
  void hold() override {}
};

struct ManualGate : MemoryGate {
  struct Share : Reservation {
    std::size_t& total;
    std::size_t size = 0;
    explicit Share(std::size_t& sum) : total{sum} {}
    ~Share() override { total -= size; }
    void resize(std::size_t bytes) override { total += bytes - std::exchange(size, bytes); }
  };
  std::size_t reserved = 0;
  std::vector<Granted> waiting;

  void reserve(std::size_t, std::stop_token, Granted granted) override {
    waiting.push_back(std::move(granted));
  }
  void grant(std::size_t index) {
    std::exchange(waiting.at(index), nullptr)(std::make_unique<Share>(reserved));
  }
};

struct Subscription : testing::Test {
  ManualGate gate;
  bool gated = false;
  std::shared_ptr<test::VirtualLoop> loop = std::make_shared<test::VirtualLoop>();
  std::stop_source stop;
  std::shared_ptr<Inbox> inbox = std::make_shared<Inbox>(loop, stop.get_token());
  std::shared_ptr<CountingWindow> window = std::make_shared<CountingWindow>();
  std::vector<Page> pages;
  std::shared_ptr<EventSink> sink = EventSink::create(
      {},
      [this](std::size_t bytes, const auto& opened) { inbox->admit(gated ? &gate : nullptr, bytes, opened); },
      [this](Page page) {
        inbox->deliver(std::move(page), [this](Page got) { pages.push_back(std::move(got)); });
      });

  void SetUp() override { sink->begin({}, window); }

  std::string delivered() {
    loop->run_for(1s);
    std::string numbers;
    for (const Page& page : pages) numbers += page.next;
    return numbers;
  }
};

TEST_F(Subscription, DeliversEachEventOnItsLastByteAndSkipsOtherTypes) {
  const std::string opening = frame("event", "initial-response", "{}");
  ASSERT_EQ(opening.substr(8, 4), "\xd9\x42\x9f\x13");  // As computed from the format's specification.
  ASSERT_TRUE(sink->write(opening + frame("event", "Future", "?")));
  for (const char byte : event(1)) {
    ASSERT_EQ(delivered(), "");
    ASSERT_TRUE(sink->write({&byte, 1}));
  }
  EXPECT_EQ(delivered(), "1");
  ASSERT_TRUE(sink->write(event(2) + event(3) + event(4).substr(0, 30)));
  EXPECT_EQ(delivered(), "123");
  EXPECT_TRUE(sink->within_frame());
}

TEST_F(Subscription, ACorruptFrameDeliversNothing) {
  std::string corrupt = event(2);
  corrupt[corrupt.find("eA==")] = 'f';
  EXPECT_EQ(sink->write(event(1) + corrupt + event(3)).error().code(), ErrorCode::network);
  EXPECT_EQ(delivered(), "1");
}

TEST_F(Subscription, HeadersOfEveryTypeAreSkippedAndThoseThatOverrunAreRefused) {
  const auto with_headers = [](const std::string& headers) {
    return with_crc(with_crc(big_endian(16 + headers.size(), 4) + big_endian(headers.size(), 4)) + headers);
  };
  std::string headers;
  char type = 0;
  for (const std::size_t size : {0, 0, 1, 2, 4, 8, 2, 2, 8, 16})
    headers += std::string{'\1', 'x', type++} + std::string(size, '\0');
  ASSERT_TRUE(sink->write(with_headers(headers) + with_headers("") + event(1)));
  headers.pop_back();
  EXPECT_EQ(sink->write(with_headers(headers) + event(2)).error().code(), ErrorCode::network);
  EXPECT_EQ(delivered(), "1");
}

TEST_F(Subscription, AnExceptionInTheStreamIsAClassifiedError) {
  const auto written =
      sink->write(frame("exception", "ResourceInUseException", R"({"message":"taken over"})"));
  EXPECT_EQ(written.error().code(), ErrorCode::conflict);
  EXPECT_TRUE(written.error().cause().contains("taken over"));
}

TEST_F(Subscription, PagesAndTheEndWaitInOrderForTheirMemory) {
  gated = true;
  bool ended = false;
  ASSERT_TRUE(sink->write(event(1) + event(2)));
  inbox->finish([&] { ended = true; });
  EXPECT_EQ(window->opened, 0U);
  gate.grant(1);
  EXPECT_EQ(delivered(), "");
  EXPECT_FALSE(ended);
  gate.grant(0);
  EXPECT_EQ(delivered(), "12");
  EXPECT_TRUE(ended);
  EXPECT_EQ(window->opened, 2 * event(1).size());
  EXPECT_EQ(gate.reserved, pages[0].memory_bytes + pages[1].memory_bytes);
  pages.clear();
  EXPECT_EQ(gate.reserved, 0U);
}

TEST_F(Subscription, NothingArrivesAfterAStopRequest) {
  ASSERT_TRUE(sink->write(event(1)));
  stop.request_stop();
  EXPECT_EQ(delivered(), "");
}

}  // namespace
}  // namespace weir::kinesis
