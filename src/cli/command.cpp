#include "cli/command.hpp"

#include <utility>

namespace weir::cli {

Setter into(std::string& target) {
  return [&target](const std::string& text) {
    // An unset shell variable must not quietly select the default.
    if (text.empty()) throw UsageError{"it cannot be empty"};
    target = text;
  };
}

Setter into(std::vector<std::string>& target) {
  return [&target](const std::string& text) { into(target.emplace_back())(text); };
}

Parameter& Parameter::required(bool value) {
  is_required = value;
  return *this;
}

Parameter& Parameter::repeated() {
  is_repeated = true;
  return *this;
}

Parameter& Parameter::one_of(std::vector<std::string> values) {
  choices = std::move(values);
  return *this;
}

Command::Command(std::string name, std::string summary)
    : name{std::move(name)}, summary{std::move(summary)} {}

Parameter& Command::argument(std::string label, std::string help, Setter set) {
  return option(std::move(label), {}, std::move(help), std::move(set)).required();
}

Parameter& Command::option(std::string label, std::string value_name, std::string help, Setter set) {
  return parameters.emplace_back(std::move(label), std::move(value_name), std::move(help), section,
                                 std::move(set));
}

Parameter& Command::flag(std::string label, std::string help, bool& target) {
  return option(std::move(label), {}, std::move(help), [&target](const std::string&) { target = true; });
}

}  // namespace weir::cli
