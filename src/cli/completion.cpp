#include <algorithm>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/terminal.hpp"

namespace weir::cli {
namespace {

// The scripts ask the command itself, so they never go out of date. With no answer, they offer files.
constexpr std::string_view bash_script = R"sh(_weir() {
  local IFS=$'\n'
  COMPREPLY=($(compgen -W "$("$1" completion words -- "${COMP_WORDS[@]:1:COMP_CWORD-1}" 2>/dev/null)" -- "$2"))
}
complete -o default -F _weir weir
)sh";

constexpr std::string_view zsh_script = R"sh(#compdef weir
_weir() {
  local -a offers=(${(f)"$(${~words[1]} completion words -- ${words[2,CURRENT-1]} 2>/dev/null)"})
  compadd -a offers || _files
}
if [[ $funcstack[1] == _weir ]]; then _weir; else compdef _weir weir; fi
)sh";

constexpr std::string_view fish_script =
    R"sh(complete -c weir -a '(weir completion words -- (commandline -opc)[2..] 2>/dev/null)'
)sh";

struct CompletionFlags {
  const Command* root = nullptr;
  std::string shell;
  std::vector<std::string> typed;
};

std::vector<std::string> words_after(const Command& root, const std::vector<std::string>& typed) {
  const Command* command = &root;
  for (const std::string& word : typed) {
    const auto child = std::ranges::find(command->subcommands, word, &Command::name);
    if (child != command->subcommands.end()) command = &*child;
  }
  std::vector<std::string> words = {"--help"};
  for (const Command& child : command->subcommands) words.push_back(child.name);
  for (const Parameter& parameter : command->parameters) {
    if (parameter.is_argument()) {
      words.append_range(parameter.choices);
    } else if (!parameter.is_flag() && !typed.empty() && typed.back() == parameter.long_name()) {
      return parameter.choices;
    } else {
      words.push_back(parameter.long_name());
    }
  }
  return words;
}

int complete(const CompletionFlags& flags, Session&) {
  if (flags.shell == "words") {
    for (const std::string& word : words_after(*flags.root, flags.typed)) print(cat(word, "\n"));
  } else {
    print(flags.shell == "bash" ? bash_script : flags.shell == "zsh" ? zsh_script : fish_script);
  }
  return exit_done;
}

}  // namespace

Command completion_command(const Command& root) {
  Command command{"completion", "Print a script that completes weir's commands and options"};
  command.examples = {"source <(weir completion bash)", "source <(weir completion zsh)",
                      "weir completion fish | source"};
  CompletionFlags& flags = command.runs(complete);
  flags.root = &root;
  command.argument("SHELL", "bash, zsh or fish. The scripts call 'words'", into(flags.shell))
      .one_of({"bash", "zsh", "fish", "words"});
  command.argument("TYPED", "With 'words', the line so far", into(flags.typed)).required(false).repeated();
  return command;
}

}  // namespace weir::cli
