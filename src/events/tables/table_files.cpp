#include "events/tables/table_files.hpp"

#include <fmt/core.h>
#include <regex.h>

#include <algorithm>
#include <iterator>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"
#include "events/names/syntax.hpp"

namespace perftally::events {
namespace {

os::FileTree disk() { return {}; }

constexpr std::size_t largest_mapfile = std::size_t{1} << 20;
constexpr std::size_t longest_cpu_pattern = 256;

bool is_json(std::string_view path) { return lowercase(path).ends_with(".json"); }

/// A line of mapfile.csv.
struct MapRow {
  std::string cpu;
  std::string path;
  std::string kind;
  std::string role;  ///< Intel's name for a type of core.
};

/// Rejects counted repeats and back-references, which can make matching take exponential time.
bool is_cpu_pattern(const std::string& pattern) {
  if (pattern.size() > longest_cpu_pattern || pattern.find_first_of("{\\") != pattern.npos)
    return false;
  regex_t compiled;
  if (regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NOSUB) != 0) return false;
  regfree(&compiled);
  return true;
}

Result<std::vector<MapRow>> read_mapfile(const std::string& path) {
  const auto text = os::read_text(path, largest_mapfile);
  PERFTALLY_TRY(text);
  std::vector<MapRow> rows;
  std::size_t line_number = 0;
  for (const std::string_view line : split(*text, '\n')) {
    ++line_number;
    // A spreadsheet saves an empty row as commas, and may quote a comment.
    const std::size_t start = line.find_first_not_of(" \t,\"");
    if (start == line.npos || line[start] == '#') continue;
    std::vector<std::string> cells;
    for (std::string_view cell : split(line, ',')) {
      cell = trim(cell);
      if (cell.size() >= 2 && cell.front() == '"') cell = cell.substr(1, cell.size() - 2);
      cells.emplace_back(trim(cell));
    }
    if (cells.size() < 4) {
      return malformed(
          fmt::format("{}, line {}: {} has too few columns", path, line_number, quote(trim(line))),
          "each line needs a CPU id, a version, a path and a type, separated by commas");
    }
    // Skipping a bad row would let a later, more general row match its CPUs.
    if (!is_cpu_pattern(cells[0])) {
      return malformed(
          fmt::format("{}, line {}: {} is no CPU id", path, line_number, quote(cells[0])),
          fmt::format("give a POSIX regular expression within the limit of {} bytes, "
                      "without braces or backslashes",
                      longest_cpu_pattern));
    }
    rows.push_back({cells[0], cells[2], lowercase(cells[3]),
                    cells.size() > 6 ? lowercase(cells[6]) : std::string{}});
  }
  return rows;
}

std::string x86_id(const X86Id& id) {
  return fmt::format("{}-{}-{:X}", id.vendor, id.family, id.model);
}

bool matches_midr(std::string_view pattern, std::uint64_t midr) {
  constexpr std::uint64_t implementer_and_part = 0xff00'fff0;
  const auto listed = parse_unsigned(pattern, 16);
  return listed && ((*listed ^ midr) & implementer_and_part) == 0;
}

std::vector<std::string> json_files_in(const std::string& directory) {
  std::vector<std::string> paths;
  for (const std::string& name : disk().list(directory)) {
    if (is_json(name) && !name.starts_with('.')) {
      paths.push_back(fmt::format("{}/{}", directory, name));
    }
  }
  return paths;
}

/// Without mapfile.csv, only the name of an Intel file tells which type of core it is for.
std::string pmu_by_file_name(const Machine& machine, std::string_view path) {
  auto words = split(path.substr(path.rfind('/') + 1), '_');
  std::erase(words, "metrics");
  if (words.size() == 4 && words[3] == "perf.json") words = {words[0], words[1], "core.json"};
  if (words.size() != 3 || words[2] != "core.json") return {};
  for (const CorePmu& pmu : machine.core_pmus) {
    if (pmu.microarchitecture == words[1]) return pmu.name;
  }
  if (words[1].ends_with("cove")) return "cpu_core";
  // If cpu_atom is Skymont, then the Crestmont cores are the low-power ones.
  const CorePmu* atom = machine.core_pmu("cpu_atom");
  const bool is_taken = atom != nullptr && atom->microarchitecture == "skymont";
  return is_taken && words[1] == "crestmont" ? "cpu_lowpower" : "cpu_atom";
}

void add_files(TableFiles& found, const Machine& machine, const std::string& path,
               const std::string& pmu) {
  std::vector<std::string> files = is_json(path) ? std::vector{path} : json_files_in(path);
  if (files.empty()) {
    for (const char* below : {"/events", "/metrics/perf", "/metrics"})
      std::ranges::move(json_files_in(path + below), std::back_inserter(files));
  }
  for (const std::string& file : files) {
    const std::string_view name = std::string_view{file}.substr(file.rfind('/') + 1);
    const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
    // These files have neither events nor metrics.
    if (has("_matrix") || has("metricgroups") || has("retire_latency")) continue;
    (has("metric") ? found.metrics : found.events)
        .push_back({file, pmu.empty() ? pmu_by_file_name(machine, file) : pmu});
  }
}

std::string pmu_by_role(std::string_view role) {
  if (role.empty()) return {};
  return role == "lowpower_atom" ? "cpu_lowpower" : fmt::format("cpu_{}", role);
}

Result<void> add_row(TableFiles& found, const Machine& machine, const std::string& root,
                     const MapRow& row, const std::string& pmu) {
  const std::string path = root + (row.path.starts_with('/') ? "" : "/") + row.path;
  if (disk().exists(path)) {
    // Intel also ships its metrics in perf's format, in a directory that mapfile.csv omits.
    if (row.kind == "metrics")
      add_files(found, machine, path.substr(0, path.rfind('/')) + "/perf", pmu);
    add_files(found, machine, path, pmu);
  } else if (row.kind != "uncore" && row.kind != "metrics") {
    return Error{.code = Errc::not_found,
                 .cause = fmt::format("{} is missing, which mapfile.csv names for this CPU", path),
                 .fix = "use a complete copy of the tables"};
  }
  return {};
}

Result<void> add_x86_rows(TableFiles& found, const Machine& machine, const std::string& root,
                          const std::vector<MapRow>& rows) {
  for (const MapRow& row : rows) {
    if (!lists_word("core hybridcore uncore metrics", row.kind)) continue;
    if (!matches_x86(row.cpu, machine.x86)) continue;
    PERFTALLY_TRY(add_row(found, machine, root, row, pmu_by_role(row.role)));
    // Intel has a row for each file. Linux has one row for a CPU, and later rows are fallbacks.
    if (!is_json(row.path)) break;
  }
  return {};
}

Result<void> add_arm_rows(TableFiles& found, const Machine& machine, const std::string& root,
                          const std::vector<MapRow>& rows) {
  for (const CorePmu& pmu : machine.core_pmus) {
    const auto row = std::ranges::find_if(
        rows, [&](const MapRow& candidate) { return matches_midr(candidate.cpu, pmu.midr); });
    if (row != rows.end()) PERFTALLY_TRY(add_row(found, machine, root, *row, pmu.name));
  }
  return {};
}

Result<TableFiles> find_by_mapfile(const Machine& machine, const std::string& root) {
  if (std::ranges::any_of(machine.core_pmus, &CorePmu::model_masked)) {
    return Error{.code = Errc::not_found,
                 .cause = fmt::format("cannot choose among the tables in {}: the hypervisor hides "
                                      "the host's CPU model",
                                      root),
                 .fix = "name the directory of the host's model"};
  }
  const auto rows = read_mapfile(root + "/mapfile.csv");
  PERFTALLY_TRY(rows);
  const bool is_arm = machine.vendor == Vendor::arm;
  TableFiles found{.standard = is_arm ? json_files_in(root) : std::vector<std::string>{}};
  PERFTALLY_TRY((is_arm ? add_arm_rows : add_x86_rows)(found, machine, root, *rows));
  if (!found.events.empty()) return found;
  return Error{.code = Errc::not_found,
               .cause = fmt::format("{}/mapfile.csv has no tables for {}", root,
                                    is_arm ? machine.cpu : x86_id(machine.x86)),
               .fix = "use newer tables of this CPU's vendor, or name one model's directory"};
}

Result<TableFiles> find_in_model(const Machine& machine, const std::string& path) {
  TableFiles found;
  add_files(found, machine, path, {});
  if (found.events.empty() && found.metrics.empty()) {
    return Error{.code = Errc::not_found,
                 .cause = fmt::format("{} holds no event tables for {}", path, machine.arch),
                 .fix = "give a copy of intel/perfmon or of Linux's tools/perf/pmu-events"};
  }
  // An Arm model's directory is one or two levels below the ArchStdEvent files.
  std::string above = is_json(path) ? path.substr(0, path.rfind('/') + 1) + "." : path;
  for (int level = 0; level < 2 && found.standard.empty(); ++level) {
    above += "/..";
    if (disk().exists(above + "/mapfile.csv")) found.standard = json_files_in(above);
  }
  return found;
}

}  // namespace

bool matches_x86(const std::string& pattern, const X86Id& id) {
  regex_t compiled;
  const std::string whole = fmt::format("^({})$", pattern);
  if (regcomp(&compiled, whole.c_str(), REG_EXTENDED | REG_NOSUB | REG_ICASE) != 0) return false;
  const auto matches = [&](const std::string& text) {
    return regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
  };
  const bool found =
      matches(x86_id(id)) || matches(fmt::format("{}-{:X}", x86_id(id), id.stepping));
  regfree(&compiled);
  return found;
}

Result<TableFiles> find_table_files(const Machine& machine, const std::string& path) {
  if (!disk().exists(path)) {
    return Error{.code = Errc::not_found,
                 .cause = fmt::format("cannot find the event directory {}", path),
                 .fix = "give a copy of intel/perfmon or of Linux's tools/perf/pmu-events"};
  }
  const std::string_view arch = machine.vendor == Vendor::arm ? "arm64" : "x86";
  if (disk().exists(path + "/mapfile.csv")) return find_by_mapfile(machine, path);
  for (const char* below : {"", "/arch", "/pmu-events/arch", "/tools/perf/pmu-events/arch"}) {
    const std::string root = fmt::format("{}{}/{}", path, below, arch);
    if (disk().exists(root + "/mapfile.csv")) return find_by_mapfile(machine, root);
  }
  return find_in_model(machine, path);
}

}  // namespace perftally::events
