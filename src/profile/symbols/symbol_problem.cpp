#include "profile/symbols/symbol_problem.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "profile/symbols/limits.hpp"

namespace perftally::profile {
namespace {

std::string some_of(std::span<const std::string> paths) {
  constexpr std::size_t most = 2;
  if (paths.size() <= most) return join(paths, " and ");
  return fmt::format("{} and {} more", join(paths.first(most), ", "), paths.size() - most);
}

}  // namespace

Error warning_for(SymbolProblem problem, std::span<const std::string> paths) {
  const std::string modules = some_of(paths);
  const auto no_names = [&](Errc code, const char* why, const char* fix) {
    return Error{code, fmt::format("no symbols for {}: {}", modules, why), fix};
  };
  switch (problem) {
    case SymbolProblem::none:
    case SymbolProblem::missing:
      break;
    case SymbolProblem::changed:
      return no_names(Errc::not_found, "another build was recorded",
                      "record again, or give --symfs a directory with the recorded build");
    case SymbolProblem::deleted:
      return no_names(Errc::not_found, "deleted or replaced while in use",
                      "give --symfs a directory with that build, or restart and record again");
    case SymbolProblem::unreadable:
      return no_names(Errc::io, "not a readable ELF file",
                      "check the permissions, or give --symfs a directory with a copy");
    case SymbolProblem::other_host:
      return no_names(Errc::not_found, "recorded on another host, with no build id to check",
                      "give --symfs a copy of that host's files, or / if they are the same here");
    case SymbolProblem::newer:
      return no_names(Errc::not_found, "written after the recording, with no build id to check",
                      "record again, or give --symfs / if it is the same build");
    case SymbolProblem::stripped:
      return {Errc::not_found, fmt::format("few symbols for {}: stripped", modules),
              "install the debug symbols, or build without stripping"};
    case SymbolProblem::no_debug_file:
      return {Errc::not_found,
              fmt::format("no source lines for {}: the file that .gnu_debuglink names is missing, "
                          "or of another build",
                          modules),
              "install the debug symbols, or put that file beside the program"};
    case SymbolProblem::no_elfutils:
      return no_names(Errc::unsupported, "libdw is missing",
                      "install elfutils' libraries (Debian: libdw1)");
    case SymbolProblem::no_jit_map:
      return {Errc::not_found,
              fmt::format("no symbols for generated code: cannot read {}", modules),
              "have the runtime write it, as `node --perf-basic-prof` does"};
    case SymbolProblem::other_kernel:
      return no_names(Errc::not_found, "the recorded kernel is not the one that runs here",
                      "give --kallsyms a copy of the recorded machine's /proc/kallsyms");
    case SymbolProblem::hidden_kernel:
      return no_names(Errc::permission, "kallsyms shows no addresses",
                      "run as root, or give --kallsyms a copy that root made");
    case SymbolProblem::huge_kallsyms:
      return {Errc::unsupported,
              fmt::format("no symbols for {}: kallsyms is over the limit of {}", modules,
                          byte_size(max_kallsyms_bytes)),
              "give --kallsyms a plain copy of /proc/kallsyms"};
    case SymbolProblem::unplaced_kernel:
      return {Errc::permission,
              "the recording lacks the kernel's address, so its names hold only until a reboot",
              "record as root, or with kernel.kptr_restrict=0"};
  }
  return no_names(Errc::not_found, "not found",
                  "put the recorded files under a directory, and give --symfs");
}

}  // namespace perftally::profile
