#include "launch/program.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/personality.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "launch/environment/path_search.hpp"
#include "os/descriptor.hpp"

namespace perftally::tool {
namespace {

using translator::Ledger;
using translator::NativeReason;

translator::ExecCheck failure(int error) {
  return {.kind = translator::ExecCheck::fails, .error = error};
}

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& string : strings) pointers.push_back(const_cast<char*>(string.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

/// The shells' test for a script that has no `#!` line: its first line is text.
bool is_bare_script(const std::string& path) {
  const os::Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  std::array<char, 128> start{};
  const ssize_t size = read(file.get(), start.data(), start.size());
  const std::string_view text{start.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
  return size >= 0 && text.find('\0') >= text.find('\n') && !text.starts_with(ELFMAG);
}

bool has_unknown_format(const translator::ExecCheck& verdict) {
  return verdict.kind == translator::ExecCheck::untranslatable &&
         verdict.why == NativeReason::unknown_format;
}

struct LaunchState {
  Ledger* ledger;
  rusage& before_exec;
};

translator::ExecCheck exec_natively(const std::string& file, const std::vector<char*>& arguments) {
  execv(file.c_str(), arguments.data());
  return failure(errno);
}

translator::ExecCheck exec_file(const LaunchState& launch, const std::string& file,
                                const std::vector<char*>& arguments) {
  Ledger* ledger = launch.ledger;
  getrusage(RUSAGE_SELF, &launch.before_exec);
  if (ledger == nullptr) return exec_natively(file, arguments);
  translator::ExecCheck verdict =
      translator::launch(*ledger, file.c_str(), arguments.data(), environ);
  if (!has_unknown_format(verdict)) return verdict;

  // Only a native exec can tell whether the file is malformed or binfmt_misc can run it.
  Ledger::NativeCode& escapes =
      ledger->native_code[static_cast<std::size_t>(NativeReason::unknown_format)];
  file.copy(escapes.program, sizeof escapes.program - 1);
  ++escapes.count;
  verdict = exec_natively(file, arguments);
  --escapes.count;
  std::ranges::fill(escapes.program, '\0');
  return verdict;
}

translator::ExecCheck launch_file(const LaunchState& launch, const std::string& file,
                                  std::vector<char*> arguments) {
  const translator::ExecCheck verdict = exec_file(launch, file, arguments);
  if (verdict.kind != translator::ExecCheck::fails || verdict.error != ENOEXEC ||
      !is_bare_script(file)) {
    return verdict;
  }
  arguments.front() = const_cast<char*>(file.c_str());
  arguments.insert(arguments.begin(), const_cast<char*>("/bin/sh"));
  return exec_file(launch, arguments.front(), arguments);
}

translator::ExecCheck launch_from_path(const LaunchState& launch,
                                       const std::vector<char*>& arguments) {
  constexpr std::array passed_over{EACCES, ENOENT, ENOTDIR, ESTALE, ENODEV, ETIMEDOUT};
  translator::ExecCheck verdict = failure(ENOENT);
  bool denied = false;
  for (const std::string& file : candidates_for(arguments.front(), search_path())) {
    verdict = launch_file(launch, file, arguments);
    if (verdict.kind != translator::ExecCheck::fails ||
        std::ranges::count(passed_over, verdict.error) == 0)
      return verdict;
    denied = denied || verdict.error == EACCES;
  }
  return denied ? failure(EACCES) : verdict;
}

}  // namespace

translator::ExecCheck Program::exec(rusage& before_exec) const {
  const std::vector<char*> arguments = pointers_to(words);
  std::vector<char*> variables;
  if (environment != nullptr) {
    variables = pointers_to(*environment);
    environ = variables.data();
  }
  if (fixed_addresses) stop_randomising_addresses();
  return launch_from_path({ledger, before_exec}, arguments);
}

bool stop_randomising_addresses() {
  // 0xffffffff reads the personality without changing it.
  const int persona = std::max(0, personality(0xffffffff));
  return personality(static_cast<unsigned long>(persona) | ADDR_NO_RANDOMIZE) >= 0;
}

bool is_refused(const translator::ExecCheck& verdict) {
  return verdict.kind == translator::ExecCheck::untranslatable && !has_unknown_format(verdict);
}

}  // namespace perftally::tool
