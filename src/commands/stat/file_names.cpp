#include "commands/stat/file_names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "launch/environment/parallel_job.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

constexpr std::string_view rank_field = "{rank}";
constexpr std::string_view host_field = "{host}";
constexpr std::string_view pid_field = "{pid}";

bool has(std::string_view name, std::string_view field) {
  return name.find(field) != std::string_view::npos;
}

void replace_all(std::string& name, std::string_view field, std::string_view value) {
  for (std::size_t at = 0; (at = name.find(field, at)) != std::string::npos; at += value.size())
    name.replace(at, field.size(), value);
}

/// Makes a host name safe in a path, since the kernel allows any bytes in it.
std::string as_file_name(std::string host) {
  std::ranges::replace(host, '/', '_');
  return host.find_first_not_of('.') == std::string::npos ? "_" : host;
}

/// Whether the name already holds the rank's number, as when a wrapper script has put it there.
bool spells_out(std::string name, std::uint64_t rank) {
  std::ranges::replace_if(
      name, [](char c) { return c < '0' || c > '9'; }, ' ');
  return std::ranges::any_of(split(name, ' '), [&](std::string_view digits) {
    return parse_unsigned(digits, 10) == rank;
  });
}

}  // namespace

Result<std::string> expand_name(std::string_view flag, std::string_view name) {
  std::string expanded{name};
  if (!has(name, "{")) return expanded;
  if (has(name, rank_field)) {
    const auto rank = launcher_rank();
    if (!rank) {
      return Error{Errc::invalid_argument,
                   fmt::format("{}: cannot expand {}: {}", flag, rank_field, rank.error().cause),
                   rank.error().fix};
    }
    replace_all(expanded, rank_field, std::to_string(rank->number));
  }
  const ResultOrigin origin = own_origin();
  replace_all(expanded, pid_field, std::to_string(origin.pid.value_or(0)));
  replace_all(expanded, host_field, as_file_name(origin.host));
  return expanded;
}

std::optional<Error> shared_by_ranks(std::string_view flag, const std::string& name) {
  if (name.empty() || has(name, rank_field) || has(name, pid_field)) return std::nullopt;
  const auto rank = launcher_rank();
  if (!rank || rank->is_alone() || (rank->number == 0 && !rank->ranks)) return std::nullopt;
  if (has(name, host_field) && rank->local == 0U) return std::nullopt;
  if (os::is_stream(name) || spells_out(name, rank->number)) return std::nullopt;

  std::filesystem::path better{name};
  better.replace_extension(std::string{rank_field} + better.extension().string());
  return Error{Errc::invalid_argument,
               fmt::format("{}: the ranks overwrite each other's {}", flag, name),
               fmt::format("give each a file of its own: {} '{}'", flag, better.string())};
}

}  // namespace perftally::tool
