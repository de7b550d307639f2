// A PMU as sysfs describes it: its type, its fields and its named events.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/event.hpp"
#include "events/machine/machine.hpp"

namespace perftally::events {

/// Where a term's value goes. Its bits fill those of `bits` from the lowest up.
struct Field {
  std::uint64_t Encoding::*word = &Encoding::config;
  std::uint64_t bits = 0;
};

/// A line of a format file, such as "config:0-7,32-35".
std::optional<Field> parse_field(std::string_view format);

/// An event that the PMU names.
struct Alias {
  std::string name;
  std::string terms;
  std::string unit;
  double scale = 1;
};

/// Reads only the files that a question needs. Names match in any letter case.
class Pmu {
 public:
  /// Every PMU of the machine.
  static std::vector<Pmu> all(const Machine& machine);
  /// Those that `name` means: "cpu" is every core PMU, and "imc" is each uncore_imc_N.
  static std::vector<Pmu> matching(const Machine& machine, std::string_view name);

  Pmu(const Machine& machine, std::string name) : machine_(&machine), name_(std::move(name)) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  /// The PMU's encoding with every config word 0.
  [[nodiscard]] Encoding blank() const;
  [[nodiscard]] std::vector<std::string> field_names() const;
  [[nodiscard]] std::optional<Field> field(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> alias_names() const;
  [[nodiscard]] std::optional<Alias> alias(std::string_view name) const;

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
