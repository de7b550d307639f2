#include "oracle/stepper.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <stdexcept>

namespace perftally::testing {
namespace {

constexpr int ptrace_denied = 77;

[[noreturn]] void become(const std::vector<std::string>& command, const std::string& directory) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  if (chdir(directory.c_str()) != 0) _exit(127);
  dup2(open("stepped", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDOUT_FILENO);
  if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(ptrace_denied);
  execve(words[0], words.data(), &words.back());
  _exit(127);
}

/// The instruction that a thread is about to execute.
struct Position {
  std::uint64_t address = 0;
  std::string code;

  [[nodiscard]] bool is_system_call() const { return code.starts_with("\x0f\x05"); }
  [[nodiscard]] bool is_breakpoint() const { return code.starts_with('\xcc'); }
};

Position position_of(pid_t thread) {
  user_regs_struct registers{};
  ptrace(PTRACE_GETREGS, thread, nullptr, &registers);
  const long words[] = {ptrace(PTRACE_PEEKTEXT, thread, registers.rip, nullptr),
                        ptrace(PTRACE_PEEKTEXT, thread, registers.rip + sizeof(long), nullptr)};
  Position position{registers.rip, {reinterpret_cast<const char*>(words), sizeof words}};
  if (position.is_system_call() && registers.rax == SYS_rseq) {
    registers.rax = ~0ULL;
    ptrace(PTRACE_SETREGS, thread, nullptr, &registers);
  }
  return position;
}

class Stepper {
 public:
  explicit Stepper(const Classifier& classify) : classify_{classify} {}

  /// Steps until no thread is left. `first` is stopped at its first instruction.
  Stepped run(pid_t first) {
    ptrace(PTRACE_SETOPTIONS, first, nullptr,
           PTRACE_O_EXITKILL | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
               PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT);
    step(first, position_of(first), 0);
    int status = 0;
    for (pid_t thread; (thread = waitpid(-1, &status, __WALL)) > 0;) {
      if (WIFSTOPPED(status)) {
        stopped(thread, WSTOPSIG(status), status >> 16);
        continue;
      }
      steps_.erase(thread);
      if (thread == first)
        result_.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return result_;
  }

 private:
  struct Step {
    Position from;
    /// The step delivers a signal. It ends before the handler's first instruction, so a signal
    /// that the program ignores must not be sent.
    bool delivers = false;
  };

  void step(pid_t thread, Position from, int signal) {
    steps_[thread] = {std::move(from), signal != 0};
    ptrace(PTRACE_SINGLESTEP, thread, nullptr, signal);
  }

  void stopped(pid_t thread, int signal, int event) {
    if (!steps_.contains(thread)) return step(thread, position_of(thread), 0);  // Just born.
    const Step& last = steps_[thread];
    if (event != 0) {  // In the middle of a step.
      if (event == PTRACE_EVENT_EXIT && !last.delivers && last.from.is_system_call())
        result_.events = result_.events + Events::from(plain);
      ptrace(PTRACE_SINGLESTEP, thread, nullptr, 0);
      return;
    }
    const Position now = position_of(thread);
    if (signal != SIGTRAP) return step(thread, now, signal);  // Nothing has retired.
    if (last.delivers) return step(thread, now, 0);

    const std::optional<Traits> traits = classify_(last.from.code);
    if (!traits)
      throw std::runtime_error{fmt::format("unknown instruction at {:#x}", last.from.address)};
    const bool unfinished = (*traits & repeats) != 0 && now.address == last.from.address;
    if (!unfinished) result_.events = result_.events + Events::from(*traits);
    step(thread, now, last.from.is_breakpoint() ? SIGTRAP : 0);
  }

  const Classifier& classify_;
  std::map<pid_t, Step> steps_;
  Stepped result_;
};

}  // namespace

std::optional<Stepped> single_step(const std::vector<std::string>& command,
                                   const std::string& directory, const Classifier& classify) {
  const pid_t child = fork();
  if (child == 0) become(command, directory);
  int status = 0;
  waitpid(child, &status, 0);
  if (WIFEXITED(status) && WEXITSTATUS(status) == ptrace_denied) return std::nullopt;
  if (!WIFSTOPPED(status)) throw std::runtime_error{"cannot run " + command[0]};
  return Stepper{classify}.run(child);
}

}  // namespace perftally::testing
