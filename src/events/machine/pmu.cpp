#include "events/machine/pmu.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"

namespace perftally::events {
namespace {

struct DefaultFile {
  std::string_view cores;
  std::string_view path;
  std::string_view text;
};

constexpr DefaultFile default_files[] = {
#include "data/x86_sysfs.inc"
};

/// For a machine without sysfs: the files that Linux would create for a core PMU.
std::vector<DefaultFile> defaults_for(const Machine& machine, std::string_view pmu) {
  std::vector<DefaultFile> files;
  const CorePmu* core = machine.core_pmu(pmu);
  if (core == nullptr || machine.vendor == Vendor::arm) return files;
  if (machine.files.exists(pmu_directory)) return files;
  const std::string_view vendor = machine.vendor == Vendor::amd ? "amd" : "intel";
  for (const DefaultFile& file : default_files) {
    const bool applies =
        lists_word(file.cores, vendor) || lists_word(file.cores, core->microarchitecture);
    if (applies && std::ranges::count(files, file.path, &DefaultFile::path) == 0) {
      files.push_back(file);
    }
  }
  return files;
}

/// Whether `pmu` is `name`, with an optional "uncore_" prefix and an optional "_N" suffix.
bool is_instance_of(std::string_view pmu, std::string_view name) {
  if (pmu.starts_with("uncore_") && !name.starts_with("uncore_")) pmu.remove_prefix(7);
  if (!pmu.starts_with(name)) return false;
  pmu.remove_prefix(name.size());
  return pmu.empty() || (pmu.front() == '_' && parse_unsigned(pmu.substr(1), 10));
}

bool is_event_attribute(std::string_view file) {
  return file.ends_with(".scale") || file.ends_with(".unit") || file.ends_with(".per-pkg") ||
         file.ends_with(".snapshot");
}

}  // namespace

std::optional<FormatField> parse_field(std::string_view format) {
  const auto halves = split(format, ':');
  if (halves.size() != 2) return std::nullopt;
  FormatField field;
  if (halves[0] == "config1") field.word = &Encoding::config1;
  if (halves[0] == "config2") field.word = &Encoding::config2;
  if (field.word == &Encoding::config && halves[0] != "config") return std::nullopt;
  for (const std::string_view range : split(halves[1], ',')) {
    const auto ends = split(range, '-');
    const auto low = parse_unsigned(ends.front(), 10);
    const auto high = parse_unsigned(ends.back(), 10);
    if (!low || !high || *low > *high || *high > 63) return std::nullopt;
    field.bits |= UINT64_MAX >> (63 - *high) & UINT64_MAX << *low;
  }
  return field;
}

std::vector<Pmu> Pmu::all(const Machine& machine) {
  std::vector<Pmu> pmus = matching(machine, "cpu");
  for (std::string& name : machine.files.list(pmu_directory)) {
    // A core PMU keeps its directory even while all of its CPUs are offline.
    const bool is_core = machine.core_pmu(name) != nullptr || name.starts_with("cpu_");
    if (!is_core) pmus.emplace_back(machine, std::move(name));
  }
  return pmus;
}

std::vector<Pmu> Pmu::matching(const Machine& machine, std::string_view name) {
  const std::string wanted = lowercase(name);
  std::vector<Pmu> pmus;
  if (wanted == "software") return {Pmu{machine, wanted}};
  if (wanted == "cpu") {
    for (const CorePmu& core : machine.core_pmus) pmus.emplace_back(machine, core.name);
    return pmus;
  }
  for (Pmu& pmu : all(machine)) {
    const std::string lowered = lowercase(pmu.name());
    if (lowered == wanted) return {std::move(pmu)};
    if (is_instance_of(lowered, wanted)) pmus.push_back(std::move(pmu));
  }
  return pmus;
}

Encoding Pmu::blank() const {
  if (const CorePmu* core = machine_->core_pmu(name_)) {
    return {.pmu = name_, .kind = PmuKind::core, .type = core->type};
  }
  if (name_ == "software") {
    return {.pmu = name_, .kind = PmuKind::software, .type = PERF_TYPE_SOFTWARE};
  }
  // If the type cannot be read, use one that no PMU has, so that the kernel refuses the event.
  const auto type = machine_->files.read_integer(path("type")).value_or(INT32_MAX);
  Encoding encoding{.pmu = name_, .kind = PmuKind::other, .type = static_cast<std::uint32_t>(type)};
  if (type == PERF_TYPE_TRACEPOINT) encoding.kind = PmuKind::tracepoint;
  if (type == PERF_TYPE_BREAKPOINT) encoding.kind = PmuKind::breakpoint;
  if (machine_->files.exists(path("cpumask"))) encoding.kind = PmuKind::uncore;
  return encoding;
}

std::vector<std::string> Pmu::field_names() const { return names_in("format"); }

std::optional<FormatField> Pmu::field(std::string_view name) const {
  const auto file = find_file("format", name);
  return file ? parse_field(file->text) : std::nullopt;
}

std::vector<std::string> Pmu::alias_names() const {
  std::vector<std::string> names = names_in("events");
  std::erase_if(names, is_event_attribute);
  return names;
}

std::optional<SysfsEvent> Pmu::alias(std::string_view name) const {
  auto file = find_file("events", name);
  if (!file || is_event_attribute(file->name)) return std::nullopt;
  const auto beside = [&](const char* ending) {
    return machine_->read_pmu_file(name_, "events/" + file->name + ending).value_or("");
  };
  const double scale = parse_double(beside(".scale")).value_or(1);
  return SysfsEvent{.name = file->name,
                    .terms = std::move(file->text),
                    .unit = beside(".unit"),
                    .scale = std::isfinite(scale) && scale > 0 ? scale : 1};
}

std::string Pmu::path(std::string_view below) const {
  return fmt::format("{}/{}/{}", pmu_directory, name_, below);
}

std::vector<std::string> Pmu::names_in(std::string_view folder) const {
  std::vector<std::string> names = machine_->files.list(path(folder));
  for (const DefaultFile& file : defaults_for(*machine_, name_)) {
    if (file.path.starts_with(folder)) names.emplace_back(file.path.substr(folder.size() + 1));
  }
  return names;
}

std::optional<Pmu::File> Pmu::find_file(std::string_view folder, std::string_view name) const {
  for (std::string& candidate : names_in(folder)) {
    if (!equal_ignoring_case(candidate, name)) continue;
    const std::string below = fmt::format("{}/{}", folder, candidate);
    if (auto text = machine_->files.read(path(below))) return File{candidate, std::move(*text)};
    for (const DefaultFile& file : defaults_for(*machine_, name_)) {
      if (file.path == below) return File{candidate, std::string{file.text}};
    }
  }
  return std::nullopt;
}

}  // namespace perftally::events
