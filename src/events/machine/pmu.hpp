// Reads a PMU's directory in sysfs: its type number, its config fields and its named events.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/event.hpp"
#include "events/machine/machine.hpp"

namespace perftally::events {

/// The bits of perf_event_attr that a term such as "umask" sets. The term's value fills the set
/// bits of `bits`, lowest first.
struct FormatField {
  std::uint64_t Encoding::*word = &Encoding::config;
  std::uint64_t bits = 0;
};

/// Parses a file of the PMU's format/ directory, such as "config:0-7,32-35".
std::optional<FormatField> parse_field(std::string_view format);

/// A file of the PMU's events/ directory, which perf calls an alias.
struct SysfsEvent {
  std::string name;
  std::string terms;
  std::string unit;
  double scale = 1;
};

/// Reads files on demand, and caches nothing. Names match in any letter case.
class Pmu {
 public:
  static std::vector<Pmu> all(const Machine& machine);
  /// The PMUs that `name` selects: "cpu" is every core PMU, and "imc" is every uncore_imc_N.
  static std::vector<Pmu> matching(const Machine& machine, std::string_view name);

  Pmu(const Machine& machine, std::string name) : machine_(&machine), name_(std::move(name)) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  /// An encoding for this PMU with all config words 0.
  [[nodiscard]] Encoding blank() const;
  [[nodiscard]] std::vector<std::string> field_names() const;
  [[nodiscard]] std::optional<FormatField> field(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> alias_names() const;
  [[nodiscard]] std::optional<SysfsEvent> alias(std::string_view name) const;

 private:
  struct File {
    std::string name;
    std::string text;
  };

  [[nodiscard]] std::string path(std::string_view below) const;
  [[nodiscard]] std::vector<std::string> names_in(std::string_view folder) const;
  [[nodiscard]] std::optional<File> find_file(std::string_view folder, std::string_view name) const;

  const Machine* machine_;
  std::string name_;
};

}  // namespace perftally::events
