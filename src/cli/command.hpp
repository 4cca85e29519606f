#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

// What a command takes and does, as plain data. Parsing, help and completion all read it.
namespace weir::cli {

class Session;

constexpr int exit_done = 0;
constexpr int exit_failed = 1;
constexpr int exit_usage = 2;

// The command line is wrong, and nothing has been done.
struct UsageError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Takes one value as typed. It throws UsageError with what the value should look like.
using Setter = std::function<void(const std::string&)>;

Setter into(std::string& target);
Setter into(std::vector<std::string>& target);

template <class Target, class Parse>
Setter into(Target& target, Parse parse) {
  return [&target, parse](const std::string& text) { target = parse(text); };
}

struct Parameter {
  std::string name;        // "--from", "-q,--quiet", or "STREAM" for an argument.
  std::string value_name;  // Empty for a flag or an argument.
  std::string help;
  std::string section;
  Setter set;
  bool is_required = false;
  bool is_repeated = false;
  std::vector<std::string> choices;  // The only values allowed, if there are any.

  Parameter& required(bool value = true);
  Parameter& repeated();
  Parameter& one_of(std::vector<std::string> values);

  bool is_argument() const { return !name.starts_with('-'); }
  bool is_flag() const { return !is_argument() && value_name.empty(); }
  std::string long_name() const { return name.substr(name.find(',') + 1); }
};

struct Command {
  Command(std::string name, std::string summary);

  // Makes the command call `body`, and returns the flags that it will get, for parameters to fill.
  template <class Flags>
  Flags& runs(int (*body)(const Flags&, Session&)) {
    auto flags = std::make_shared<Flags>();
    run = [body, flags](Session& session) { return body(*flags, session); };
    return *flags;
  }

  // Each reference lasts until the next parameter is added.
  Parameter& argument(std::string label, std::string help, Setter set);
  Parameter& option(std::string label, std::string value_name, std::string help, Setter set);
  Parameter& flag(std::string label, std::string help, bool& target);

  std::string name;
  std::string summary;
  std::vector<std::string> examples;
  std::string section = "Options";  // The heading in the help for the options added from now on.
  std::vector<Parameter> parameters;
  std::vector<Command> subcommands;
  std::function<int(Session&)> run;  // Returns the exit status. Empty if there are subcommands.
};

struct Invocation {
  const Command* command = nullptr;  // Null if the line asked only for help or the version, which is `text`.
  std::string path;                  // "weir stream create"
  std::string text;
};

// Calls the setters of the command that the line names. It sets `invocation.path` even if it then throws.
void parse_command_line(const Command& root, int argc, const char* const* argv, Invocation& invocation);

}  // namespace weir::cli
