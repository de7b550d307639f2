#include "cli/stale_files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "cli/console.hpp"
#include "os/files/file_tree.hpp"
#include "os/files/outdated.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

bool is_program(const std::string& path) {
  const std::string start = os::FileTree{}.read_start(path, 4).value_or("");
  return start.starts_with("#!") || start == "\177ELF";
}

/// Whether `text` names `file`. `text` may be a path, a flag with a value, or a shell script.
bool mentions(std::string text, const std::string& file) {
  const auto is_file = [&](std::string_view path) {
    std::error_code missing;
    return std::filesystem::equivalent(path, file, missing);
  };
  if (is_file(text)) return true;
  std::ranges::replace_if(
      text,
      [](char c) { return std::string_view{"\t\n\"'`;&|<>()=,"}.find(c) != std::string::npos; },
      ' ');
  return std::ranges::any_of(split(text, ' '), is_file);
}

}  // namespace

bool is_needed(const std::string& output, std::span<const std::string> inputs) {
  std::error_code missing;
  if (!std::filesystem::is_regular_file(output, missing)) return false;
  return is_program(output) || mentions("/dev/stdin", output) ||
         std::ranges::any_of(inputs, [&](const auto& input) { return mentions(input, output); });
}

StaleFiles::StaleFiles(std::vector<std::string> outputs, const std::vector<std::string>& inputs,
                       const std::string& saved) {
  if (!is_needed(saved, inputs) && !os::mark_outdated(saved)) outputs.push_back(saved);
  for (const std::string& output : outputs) {
    if (is_needed(output, inputs)) continue;
    if (auto stale = os::set_aside(output)) renamed_.push_back(std::move(*stale));
  }
}

StaleFiles::~StaleFiles() {
  for (const std::string& stale : renamed_) {
    if (access(stale.c_str(), F_OK) != 0) continue;
    warn({Errc::io, fmt::format("nothing replaced the earlier file, which is now {}", stale)});
  }
}

}  // namespace perftally::tool
