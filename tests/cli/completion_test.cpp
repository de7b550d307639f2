// The manual pages and the shells' completion, held against the tool's own help.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

/// Shell functions that list the commands, and a command's long flags.
const std::string from_help = R"sh(set -eo pipefail
    commands() { perftally --help | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p'; }
    flags() { sed -n 's/^ \{2,7\}\(-., \)\?\(--[a-z][a-z0-9-]*\).*/\2/p' | sort -u; }
    [[ $(commands | wc -l) -gt 10 ]]
)sh";

TEST_F(Tool, TheManualHasEveryCommandAndFlag) {
  const Ran ran = sh(from_help + R"sh(
      show() { groff -man -ww -Tascii -P-cbou -rLL=400n "$BUILD/man/man1/$1.1"; }
      show perftally >index
      for command in $(commands); do
        grep -q "perftally-$command(1)" index
        diff <({ perftally "$command" --help; echo '  --help'; } | flags) <(show "perftally-$command" | flags)
      done
      show perftally-record)sh");
  EXPECT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(ran.err, "");
  EXPECT_THAT(ran.out, AllOf(HasSubstr("perftally-record - sample a command"),
                             HasSubstr("perftally record [FLAGS] [--] COMMAND..."),
                             HasSubstr("-o, --output FILE"), HasSubstr("--user-regs[=LIST]"),
                             HasSubstr("obey enable and disable; also")));
}

TEST_F(Tool, EveryFlagOfEveryCommandIsCompleted) {
  const Ran ran = sh(from_help + R"sh(for command in $(commands); do
        diff <({ perftally "$command" --help; echo '  --help'; } | flags) \
          <(perftally "$command" --complete -- | sed 's/^/  /' | flags)
      done)sh");
  EXPECT_EQ(ran.status, 0) << ran;
}

TEST_F(Tool, CompletionKnowsWhereInTheLineItIs) {
  const std::pair<std::string, std::string> cases[] = {
      {"stat --complete -e page-fau", "words page-faults"},
      {"stat --complete -jecycles,{page-fau", "words -jecycles,{page-faults"},
      {"stat --complete --metrics=ip", "words --metrics=ipc"},
      {"serve --complete --engine ''", "words perf bpf"},
      {"stat --complete -r ''", "words"},
      {"stat --complete -o ''", "files"},
      {"stat --complete --event-dir=", "directories"},
      {"stat --complete ''", "command 0"},
      {"stat --complete -o -- -j touch made -", "command 3"},
      {"stat --complete -e cycles -- -", "command 3"},
      {"record --complete --user-regs ls ''", "command 1"},
      {"merge --complete a --json -- -", "files"},
      {"list --complete page-fau", "words page-faults"},
      {"doctor --complete", "words --json --help"},
      {"doctor --complete --no-such ''", "words --json --help"}};
  for (const auto& [arguments, answer] : cases)
    EXPECT_EQ(sh("perftally " + arguments + " | cut -f1 | xargs").out, answer + '\n') << arguments;
  EXPECT_FALSE(exists("made"));
}

class Shells : public Tool {
 protected:
  /// `complete` is a shell function's body that prints what its shell makes of the line $1.
  void expect_completions(const std::string& complete) {
    const Ran ran =
        sh("export HOME=$PWD; mkdir tables; touch table.txt\ncompleted() { " + complete +
           R"sh(; }
        for line in sel 'stat --repeata' 'stat --engine=so' 'stat -e cycles:u,page-fau' \
            'stat -o table.' 'plan --event-dir=tab' 'stat --engine=soft perftally doctor --j'; do
          completed "perftally $line"
        done)sh");
    EXPECT_THAT(ran.out, ::testing::MatchesRegex(
                             "selftest\n--repeatable\n(--engine=)?soft\n(cycles:)?u,page-faults\n"
                             "table.txt\n(--event-dir=)?tables/?\n--json\n"))
        << ran;
  }
};

TEST_F(Shells, BashCompletes) {
  directory.write("try.bash", R"sh(source /usr/share/bash-completion/bash_completion
      source "$SOURCE/packaging/completion/perftally.bash"
      COMP_LINE=$1 COMP_POINT=${#1}
      read -ra COMP_WORDS <<<"$(sed 's/[=:]/ & /g' <<<"$1")"
      COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
      _perftally
      printf '%s\n' "${COMPREPLY[@]}")sh");
  expect_completions(R"(bash try.bash "$1")");
}

// Its completion runs only in the line editor, and that only on a terminal.
TEST_F(Shells, ZshCompletes) {
  directory.write("zsh/.zshrc", R"sh(fpath=($ZDOTDIR $fpath)
      autoload compinit && compinit -u
      finish() { print -r -- ${${(z)BUFFER}[-1]} >answer; exit }
      zle -N finish && bindkey '^T' finish
      PROMPT=ready)sh");
  directory.write("try.zsh", R"sh(zmodload zsh/zpty
      cp $SOURCE/packaging/completion/perftally.zsh zsh/_perftally
      zpty shell ZDOTDIR=$PWD/zsh TERM=vt100 zsh -di
      zpty -r shell text $'*ready*\e\\[\\?2004h'
      zpty -wn shell $1$'\t\C-t'
      while zpty -r shell text; do; done
      cat answer && rm answer)sh");
  expect_completions(R"(zsh -f try.zsh "$1")");
}

TEST_F(Shells, FishCompletes) {
  expect_completions(R"(fish --no-config -c 'source $SOURCE/packaging/completion/perftally.fish
      complete -C $argv[1]' "$1" | cut -f1)");
}

}  // namespace
}  // namespace perftally::testing
