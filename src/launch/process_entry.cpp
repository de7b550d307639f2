#include "launch/process_entry.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::tool {

std::optional<ProcessEntry> ProcessEntry::of(pid_t id) {
  const std::string line = os::FileTree{}.read(fmt::format("/proc/{}/stat", id)).value_or("");
  const std::size_t name_begin = line.find('(') + 1;
  const std::size_t name_end = line.rfind(')');
  // Positions after the name, which may hold anything: see proc(5).
  enum Field : std::size_t { state = 0, parent = 1, session = 3, flags = 6, start_time = 19 };
  const auto fields = split(trim(std::string_view{line}.substr(name_end + 1)), ' ');
  if (fields.size() <= start_time) return std::nullopt;
  const auto number = [&](Field field) { return parse_signed(fields[field]).value_or(0); };
  constexpr std::int64_t pf_exiting = 4;
  return ProcessEntry{.name = line.substr(name_begin, name_end - name_begin),
                      .state = fields[state].front(),
                      .parent = static_cast<pid_t>(number(parent)),
                      .session = static_cast<pid_t>(number(session)),
                      .exiting = (number(flags) & pf_exiting) != 0,
                      .start_time = std::string{fields[start_time]}};
}

}  // namespace perftally::tool
