#include "results/saved_result.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/json.hpp"
#include "base/text.hpp"
#include "os/files/file_tree.hpp"
#include "results/note_kinds.hpp"

namespace perftally::tool {
namespace {

constexpr std::size_t largest_file = std::size_t{512} << 20;
constexpr int largest_int = std::numeric_limits<int>::max();

constexpr const char* name_a_saved_file =
    "name a file written by `perftally stat --save`; those of -o, -x and -j are not saved results";
constexpr const char* save_again =
    "restore the file, or save it again with `perftally stat --save`";

std::vector<std::string> texts(const JsonNode& node) { return node.list(&JsonNode::text); }

/// Names are limited in length: tables pad every row to the longest, and events are searched often.
std::string read_name(const JsonNode& node) {
  if (node.view().size() > longest_name)
    node.expect(false, fmt::format("within the limit of {} bytes", group_digits(longest_name)));
  return std::string{trim(node.view())};
}

std::string read_name_or(const JsonNode& node, std::string otherwise) {
  std::string name = node ? read_name(node) : "";
  return name.empty() ? std::move(otherwise) : name;
}

int read_int(const JsonNode& node) { return static_cast<int>(node.whole(largest_int)); }

Status read_status(const JsonNode& node) {
  const std::string name = node.keyword();
  auto status = Status::exact;
  while (status != Status::unavailable && to_string(status) != name)
    status = static_cast<Status>(static_cast<int>(status) + 1);
  node.expect(to_string(status) == name, "a status");
  return status;
}

/// Returns the known flags in `names`, and leaves only the unknown names there.
Flags take_flags(std::vector<std::string>& names) {
  Flags flags;
  for (const std::string& name : names) flags |= flag_named(name);
  std::erase_if(names, [](const std::string& name) { return !flag_named(name).empty(); });
  return flags;
}

Engine engine_named(std::string_view name) {
  for (const Engine engine :
       {Engine::perf, Engine::rusage, Engine::soft, Engine::direct, Engine::bpf}) {
    if (to_string(engine) == name) return engine;
  }
  return Engine::automatic;
}

EventLabel read_label(const JsonNode& row) {
  EventLabel label{.event = read_name(row["event"]),
                   .unit = read_name_or(row["unit"], ""),
                   .engine = engine_named(row["engine"] ? row["engine"].keyword() : "")};
  row["event"].expect(!label.event.empty(), "a name");
  label.counted_as = read_name_or(row["counted_as"], label.event);
  if (const JsonNode scale = row["scale"]) {
    scale.expect(scale.is_number() && scale.number() > 0, "a number above 0");
    label.scale = scale.number();
  }
  return label;
}

Measurement read_measurement(const JsonNode& row, Flags flags) {
  Measurement found{.status = read_status(row["status"]),
                    .flags = flags,
                    .bias = row["bias"].maybe_whole().value_or(0),
                    .enabled_ns = row["enabled_ns"].maybe_whole().value_or(0),
                    .running_ns = row["running_ns"].maybe_whole().value_or(0)};
  if (found.status == Status::unavailable) {
    row["value"].expect(!row["value"], "null in a row that is unavailable");
    found.reason = row["reason"].maybe_text().value_or("the file gives no reason");
  } else {
    found.value = row["value"].whole();
    found.raw = row["raw"].maybe_whole().value_or(found.value);
  }
  return found;
}

/// A core or a socket, by name or by number.
std::optional<std::string> read_place(const JsonNode& node) {
  return node.is_number() ? std::to_string(node.whole()) : node.maybe_text();
}

/// Reads indices of a merged result's source runs. A missing list stands for all of them.
std::vector<std::size_t> read_indices(const JsonNode& node, std::size_t sources) {
  std::vector<std::size_t> indices =
      node.list([&](const JsonNode& index) -> std::size_t { return index.whole(sources - 1); });
  node.expect(std::ranges::adjacent_find(indices, std::greater_equal{}) == indices.end(),
              "in rising order");
  if (!node) {
    indices.resize(sources);
    std::iota(indices.begin(), indices.end(), 0);
  }
  return indices;
}

void read_merged_values(SavedRow& row, const JsonNode& node, std::size_t sources) {
  row.sources = read_indices(node["sources"], sources);
  row.values = node["values"].list(&JsonNode::maybe_whole);
  node["values"].expect(row.values.size() == row.sources.size(), "one value for each source");
  row.partial_reason = node["partial_reason"].maybe_text().value_or("");
  if (!row.count.value()) return;
  __extension__ unsigned __int128 sum = 0;
  for (const auto& value : row.values) sum += value.value_or(0);
  node["value"].expect(sum == row.count.measurement().value, "the sum of `values`");
}

/// Facts about a merged result that are needed to read its rows. Both are 0 for a file of `stat`.
struct MergeContext {
  std::size_t sources = 0;
  std::uint64_t missing_ranks = 0;
};

/// The first release did not flag the sums of a job that lacks ranks.
void flag_missing_ranks(SavedRow& row, const JsonNode& node) {
  row.lacks_only_ranks = !row.count.flags().has(Flag::partial) ||
                         (node["lacks_only_ranks"] && node["lacks_only_ranks"].boolean());
  row.count = with_flags(row.count, Flag::partial);
}

/// Regions repeat the labels of the total, so a row shares that of its place in `total` if it can.
/// Labels outlive the rest of a row, and thousands of them would leave the heap in fragments.
std::shared_ptr<const EventLabel> shared_label(EventLabel label, std::span<const SavedRow> total,
                                               std::size_t index) {
  const auto fields = [](const EventLabel& one) {
    return std::tie(one.event, one.counted_as, one.unit, one.scale, one.engine,
                    one.kernel_mode_denied);
  };
  if (index < total.size() && fields(*total[index].count.label()) == fields(label))
    return total[index].count.label();
  return std::make_shared<const EventLabel>(std::move(label));
}

std::vector<SavedRow> read_rows(const JsonNode& rows, const MergeContext& merge,
                                std::span<const SavedRow> total = {}) {
  std::size_t index = 0;
  return rows.list([&](const JsonNode& node) {
    // An unknown flag may be a later version's. One that is no keyword, like "partial.", is damage.
    std::vector<std::string> flags = node["flags"].list(&JsonNode::keyword);
    auto label = shared_label(read_label(node), total, index++);
    SavedRow row{.count = {std::move(label), read_measurement(node, take_flags(flags))},
                 .engines = texts(node["engines"]),
                 .other_flags = std::move(flags),
                 .position = {.cgroup = node["cgroup"].maybe_text(),
                              .tid = node["tid"].maybe_whole(),
                              .interval_end_ns = node["interval_end_ns"].maybe_whole(),
                              .cpu = node["cpu"].maybe_whole(),
                              .core = read_place(node["core"]),
                              .socket = read_place(node["socket"])},
                 .runs = node["runs"].list(&JsonNode::maybe_whole),
                 .counting_off = node["counting_off"] && node["counting_off"].boolean()};
    if (row.engines.empty() && node["engine"]) row.engines.push_back(node["engine"].keyword());
    if (merge.sources > 0) read_merged_values(row, node, merge.sources);
    if (merge.missing_ranks > 0) flag_missing_ranks(row, node);
    return row;
  });
}

ResultOrigin read_origin(const JsonNode& node) {
  ResultOrigin origin{.host = node["host"].maybe_text().value_or(""),
                      .pid = node["pid"].maybe_whole()};
  if (!node["rank"]) return origin;
  origin.rank = node["rank"].whole(largest_int);
  if (const JsonNode ranks = node["ranks"]) {
    origin.ranks = ranks.whole(largest_int);
    ranks.expect(origin.ranks > origin.rank, "above `rank`");
  }
  return origin;
}

/// `source` supplies the command and the machine if `node` has none.
SourceRun read_source(const JsonNode& node, SourceRun source) {
  source.origin = read_origin(node);
  if (node["command"]) source.command = texts(node["command"]);
  if (const JsonNode machine = node["machine"]) {
    source.machine = {.arch = machine["arch"].maybe_text().value_or(""),
                      .cpu = machine["cpu"].maybe_text().value_or(""),
                      .kernel = machine["kernel"].maybe_text().value_or(""),
                      .id = machine["id"].maybe_text().value_or("")};
  }
  source.cpus = node["cpus"].list(read_int);
  source.exit_status = node["exit_status"] ? read_int(node["exit_status"]) : 0;
  source.elapsed_ns = node["elapsed_ns"].whole();
  return source;
}

FunctionCounts read_function(const JsonNode& node) {
  FunctionCounts function{.name = node["name"].text(), .module = node["module"].text()};
  const JsonNode counts = node["counts"];
  counts.expect(counts.is(JsonKind::object), "an object");
  counts.each_member([&](std::string_view event, const JsonNode& count) {
    count.expect(function.counts.emplace(event, count.whole()).second, "there once");
  });
  return function;
}

OnlyInRun read_only_in_run(const JsonNode& node) {
  return {.calls = node["calls"].whole(),
          .inside = node["inside"].whole(),
          .outside = node["outside"].whole(),
          .other_tasks = node["other_tasks"].boolean(),
          .debug_info = node["debug_info"].boolean()};
}

void read_counts(SavedResult& result, const JsonNode& root) {
  const MergeContext merge{result.merged.size(), root["missing_ranks"].maybe_whole().value_or(0)};
  root["counts"].expect(root["counts"].is(JsonKind::list), "a list");
  std::vector<SavedRow> counts = read_rows(root["counts"], merge);
  const auto is_whole = [](const SavedRow& row) { return row.position == SavedPosition{}; };
  if (const JsonNode total = root["total"]; total || !std::ranges::all_of(counts, is_whole)) {
    result.total = read_rows(total["counts"], merge);
    result.parts = std::move(counts);
    total["counts"].expect(total["counts"] && std::ranges::all_of(result.total, is_whole),
                           "the rows of the whole run");
  } else {
    result.total = std::move(counts);
  }
  result.regions = root["regions"].list([&](const JsonNode& region) {
    return SavedRegion{.name = region["name"].text(),
                       .calls = region["calls"].whole(),
                       .counts = read_rows(region["counts"], merge, result.total),
                       .exclusive = read_rows(region["exclusive"], merge, result.total)};
  });
}

std::vector<Note> read_notes(const JsonNode& root) {
  std::vector<Note> notes =
      root["notes"].list([](const JsonNode& node) { return Note{node.text()}; });
  const std::vector<std::string> kinds = root["note_kinds"].list(&JsonNode::keyword);
  root["note_kinds"].expect(!root["note_kinds"] || kinds.size() == notes.size(),
                            "one kind for each of `notes`");
  for (std::size_t index = 0; index < kinds.size(); ++index)
    notes[index].kind = note_kind_named(kinds[index]);
  return notes;
}

std::vector<SourceNote> read_source_notes(const JsonNode& root, std::size_t sources) {
  // A note without indices stands for all sources, so a small file could take huge memory.
  constexpr std::size_t most_of_all = 1000;
  std::size_t of_all = 0;
  return root["source_notes"].list([&](const JsonNode& note) {
    if (!note["sources"] && ++of_all > most_of_all)
      note["sources"].expect(false,
                             fmt::format("a list, beyond the limit of {} notes", most_of_all));
    const NoteKind kind = note_kind_named(note["kind"] ? note["kind"].keyword() : "");
    return SourceNote{{note["text"].text(), kind}, read_indices(note["sources"], sources)};
  });
}

SavedResult read_result(const JsonNode& root, const std::string& path) {
  SavedResult result{
      .source = read_source(root, {.file = path}),
      .translated =
          std::ranges::count(root["elapsed_flags"].list(&JsonNode::keyword), "perturbed") > 0,
      .attached = root["pids"] || root["tids"],
      .notes = read_notes(root)};
  root["controls"].each_member([&](std::string_view key, const JsonNode& value) {
    if (value.is(JsonKind::string)) result.controls[std::string{key}] = value.text();
  });
  if (const JsonNode environment = root["environment"])
    result.passed_variables = texts(environment["passed"]);
  result.merged = root["merged"].list([&](const JsonNode& node) {
    SourceRun source = result.source;
    source.file = node["file"].text();
    return read_source(node, std::move(source));
  });
  if (!result.merged.empty()) result.source_notes = read_source_notes(root, result.merged.size());
  read_counts(result, root);
  result.functions = root["functions"].list(read_function);
  result.only_in_runs = root["only_in_runs"].list(read_only_in_run);
  if (!root["note_kinds"]) upgrade_untyped_notes(result);
  return result;
}

Error bad_file(const std::string& path, std::string_view cause, std::string fix) {
  return {Errc::invalid_argument, fmt::format("{} {}", path, cause), std::move(fix)};
}

}  // namespace

Error outdated_result(const std::string& name) {
  return bad_file(name, "is an earlier run's: the last run that was to save it did not",
                  "save it again, or `touch` it to use it as it is");
}

Result<SavedResult> read_saved_result(const std::string& path) {
  auto text = os::read_text(path, largest_file);
  PERFTALLY_TRY(text);
  return parse_saved_result(path, std::move(*text));
}

Result<SavedResult> parse_saved_result(const std::string& path, std::string text) {
  const auto document = JsonDocument::parse(text);
  std::string{}.swap(text);  // Frees its memory for the rows.
  if (!document) {
    const Error& error = document.error();
    return bad_file(path, error.cause, error.fix.empty() ? name_a_saved_file : error.fix);
  }
  try {
    const JsonNode root = document->root();
    if (!root.is(JsonKind::object) || !root["format"])
      return bad_file(path, "is not a saved result: it has no `format`", name_a_saved_file);
    const std::uint64_t format = root["format"].whole();
    if (format > saved_format) {
      return bad_file(path, fmt::format("has format {}, and this version reads 1", format),
                      "use the newer perftally that wrote it");
    }
    root["format"].expect(format == saved_format, "1");
    return read_result(root, path);
  } catch (const WrongJson& wrong) {
    return bad_file(path, fmt::format("is damaged: {}", wrong.what()), save_again);
  }
}

}  // namespace perftally::tool
