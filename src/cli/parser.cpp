// The only file that sees CLI11.
#include <CLI/CLI.hpp>
#include <algorithm>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/values.hpp"

namespace weir::cli {
namespace {

void declare(CLI::App& app, const Parameter& parameter) {
  if (parameter.is_flag()) {
    app.add_flag(parameter.name, parameter.help)->group(parameter.section)->disable_flag_override();
    return;
  }
  CLI::Option* option = app.add_option(parameter.name, CLI::callback_t{}, parameter.help);
  option->required(parameter.is_required);
  if (parameter.is_repeated) option->take_all();
  if (parameter.is_argument()) {
    if (parameter.is_repeated) option->expected(1, -1)->allow_extra_args();
    option->option_text(" ");
    return;
  }
  option->group(parameter.section);
  option->option_text(parameter.choices.empty() ? parameter.value_name : join(parameter.choices, "|"));
}

// A command that is not named on the line is left empty, which saves most of the time to start.
void declare(CLI::App& app, const Command& command, std::span<const char* const> line) {
  app.allow_extras();  // They are refused later, with a suggestion.
  app.require_subcommand(0, 1);
  app.set_help_flag("-h,--help", "Show this help")->group("Options");
  if (!command.examples.empty()) app.footer(cat("Examples:\n  ", join(command.examples, "\n  ")));
  for (const Parameter& parameter : command.parameters) declare(app, parameter);
  for (const Command& child : command.subcommands) {
    CLI::App& below = *app.add_subcommand(child.name, child.summary)->group("Commands");
    if (std::ranges::contains(line, child.name)) declare(below, child, line);
  }
}

std::string suggestion(std::string_view word, const std::vector<std::string>& candidates) {
  auto match = closest_match(word, candidates);
  const auto longer =
      std::ranges::find_if(candidates, [&](const auto& name) { return name.starts_with(word); });
  if (!match && word.size() > 3 && longer != candidates.end()) match = *longer;
  return match ? cat("; did you mean ", *match, "?") : "";
}

void refuse_extras(const CLI::App& app, const Command& command) {
  std::vector<std::string> extras = app.remaining();
  std::erase(extras, "--");
  if (extras.empty()) return;
  std::vector<std::string> known;
  // A misspelt option leaves its value over too, so it is the one to name.
  const auto option = std::ranges::find_if(extras, [](const auto& word) { return word.starts_with('-'); });
  if (option != extras.end()) {
    const std::string name = option->substr(0, option->find('='));
    if (!command.run) throw UsageError{cat("unknown option ", name, "; options go after the command's name")};
    for (const Parameter& parameter : command.parameters) known.push_back(parameter.long_name());
    throw UsageError{cat("unknown option ", name, suggestion(name, known))};
  }
  if (command.run) throw UsageError{cat("unexpected argument '", extras.front(), "'")};
  for (const Command& child : command.subcommands) known.push_back(child.name);
  throw UsageError{cat("unknown command '", extras.front(), "'", suggestion(extras.front(), known))};
}

void apply(const Parameter& parameter, const std::string& value) {
  try {
    if (!parameter.choices.empty() && !std::ranges::contains(parameter.choices, value))
      throw UsageError{cat("use one of ", join(parameter.choices, ", "))};
    parameter.set(value);
  } catch (const std::runtime_error& error) {
    throw UsageError{cat(parameter.long_name(), " '", value, "': ", error.what())};
  }
}

void apply(const CLI::App& app, const Command& command) {
  for (const Parameter& parameter : command.parameters) {
    const auto& values = app.get_option(parameter.long_name())->results();
    for (const std::string& value : values) apply(parameter, value);
  }
}

}  // namespace

void parse_command_line(const Command& root, int argc, const char* const* argv, Invocation& invocation) {
  CLI::App top{root.summary, root.name};
  top.get_formatter()->column_width(34);
  top.get_formatter()->long_option_alignment_ratio(0.2F);
  top.get_formatter()->right_column_width(76);
  top.get_formatter()->enable_footer_formatting(false);
  top.get_formatter()->enable_description_formatting(false);
  top.get_formatter()->label("SUBCOMMAND", "COMMAND");
  top.get_formatter()->label("POSITIONALS", "Arguments");
  declare(top, root, {argv, argv + argc});
  top.set_version_flag("--version", cat(root.name, " " WEIR_VERSION "\n"), "Show the version")
      ->group("Options");

  std::string complaint;
  try {
    top.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    invocation.text = top.help();
  } catch (const CLI::CallForVersion& version) {
    invocation.text = version.what();
  } catch (const CLI::ParseError& error) {
    complaint = error.what();
  }
  if (!invocation.text.empty()) return;

  const CLI::App* app = &top;
  const Command* command = &root;
  invocation.path = root.name;
  refuse_extras(*app, *command);
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    command = &*std::ranges::find(command->subcommands, app->get_name(), &Command::name);
    invocation.path += cat(" ", command->name);
    refuse_extras(*app, *command);
  }
  if (!complaint.empty()) throw UsageError{complaint};
  if (!command->run) throw UsageError{cat("name a command\n\n", top.help())};
  apply(*app, *command);
  invocation.command = command;
}

}  // namespace weir::cli
