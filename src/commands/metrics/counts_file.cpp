#include "commands/metrics/counts_file.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "commands/metrics/perf_stat/perf_rows.hpp"
#include "os/files/file_tree.hpp"
#include "os/files/outdated.hpp"
#include "results/saved_result.hpp"

namespace perftally::tool {
namespace {

constexpr std::size_t largest_counts_file = std::size_t{1} << 30;

SectionKey name_of(const SavedPosition& position) {
  SectionKey name{.interval_end_ns = position.interval_end_ns};
  if (position.cpu) name.labels.emplace_back("cpu", std::to_string(*position.cpu));
  if (position.core) name.labels.emplace_back("core", *position.core);
  if (position.socket) name.labels.emplace_back("socket", *position.socket);
  if (position.tid) name.labels.emplace_back("tid", std::to_string(*position.tid));
  if (position.cgroup) name.labels.emplace_back("cgroup", *position.cgroup);
  return name;
}

CountsFile of_saved(const SavedResult& saved) {
  SectionList sections;
  for (const SavedRow& row : saved.total) sections[{}].counts.push_back(row.count);
  for (const SavedRow& row : saved.parts)
    sections[name_of(row.position)].counts.push_back(row.count);
  set_durations(sections.all, {{0, saved.source.elapsed_ns}});
  for (const SavedRegion& region : saved.regions) {
    for (const SavedRow& row : region.counts)
      sections[{.labels = {{"region", region.name}}}].counts.push_back(row.count);
  }
  return {.sections = std::move(sections.all), .cpu_id = saved.source.machine.id};
}

/// Replaces no-break spaces, which some locales use to group digits and web pages use to pad.
std::string_view with_plain_spaces(std::string& text) {
  constexpr std::string_view no_break = "\u00a0";
  std::size_t kept = text.find(no_break);
  if (kept == std::string::npos) return text;
  for (std::size_t at = kept; at < text.size(); ++at) {
    const bool found = std::string_view{text}.substr(at).starts_with(no_break);
    text[kept++] = found ? ' ' : text[at];
    if (found) ++at;
  }
  text.resize(kept);
  return text;
}

/// Also true for a damaged saved result. Not every JSON object is one: the counted command's own
/// output may be JSON, and come before perf's.
bool is_saved_result(std::string_view text) {
  const auto has = [&](std::string_view piece) { return text.find(piece) != text.npos; };
  const bool is_object = trim(text).starts_with('{') && trim(text).ends_with('}');
  return (is_object || (has("\"format\"") && has("\"elapsed_ns\""))) && !has_json_rows(text);
}

}  // namespace

Result<CountsFile> read_counts_file(const std::string& path) {
  auto text = os::read_text(path == "-" ? "/dev/stdin" : path, largest_counts_file);
  PERFTALLY_TRY(text);
  if (text->starts_with("PERFILE2")) {
    return Error{Errc::invalid_argument, fmt::format("{} holds samples, not counts", path),
                 "read it with `perftally report`"};
  }

  CountsFile file;
  if (is_saved_result(*text)) {
    const auto saved = parse_saved_result(path, std::move(*text));
    PERFTALLY_TRY(saved);
    file = of_saved(*saved);
    if (os::is_outdated(path)) file.notes.push_back(outdated_result(path).message());
  } else if (auto read = read_perf_output(with_plain_spaces(*text))) {
    file = std::move(*read);
  } else {
    return Error{read.error().code, path + ' ' + read.error().cause, read.error().fix};
  }
  if (file.sections.empty()) {
    return Error{Errc::invalid_argument,
                 fmt::format("{} holds no counts{}", path,
                             file.notes.empty() ? "" : ": " + file.notes.front()),
                 "give a file from `perftally stat --save`, or from `perf stat -o` with -x, -j or "
                 "neither, and without --metric-only"};
  }
  add_total(file);
  return file;
}

}  // namespace perftally::tool
