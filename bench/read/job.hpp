#pragma once

#include <cstdint>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "weir/client.hpp"

// The C++ side of the protocol in bench/support/contender.py.
namespace weir::bench {

class Job {
 public:
  explicit Job(const std::string& line) {
    std::istringstream words{line};
    for (std::string name; std::getline(words, name, '=');) std::getline(words, words_[name], ' ');
  }

  bool has(const std::string& name) const { return words_.contains(name); }
  const std::string& text(const std::string& name) const { return words_.at(name); }
  std::uint64_t number(const std::string& name) const { return std::stoull(text(name)); }

  std::vector<std::string> payloads() const {
    std::vector<std::string> lines;
    std::ifstream corpus{text("corpus")};
    for (std::string line; std::getline(corpus, line);) lines.push_back(line);
    return lines;
  }

 private:
  std::map<std::string, std::string> words_;
};

inline void say(std::string_view line) { std::cout << line << '\n' << std::flush; }

inline void mark(std::string_view line) {
  say(line);
  std::string go;
  std::getline(std::cin, go);
}

struct Tally {
  std::uint64_t count = 0;
  std::uint64_t checksum = 0;

  void touch(std::span<const Record> records) {
    count += records.size();
    for (const Record& record : records) {
      const std::string_view data = record.data();
      checksum +=
          data.size() + static_cast<std::uint64_t>(data.front() + data[data.size() / 2] + data.back());
    }
  }

  std::string done() const { return cat("done ", count, " ", checksum); }
};

// The same requests and replies through weir's transport, signed, with nothing encoded or decoded.
void read_floor(const Client& client, const Job& job);
void write_floor(const Client& client, const Job& job);

}  // namespace weir::bench
