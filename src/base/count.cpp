#include "base/count.hpp"

#include "base/text.hpp"

namespace perftally {
namespace {

constexpr Flag all_flags[] = {Flag::proxy, Flag::perturbed, Flag::disturbed, Flag::partial};

}  // namespace

std::string_view to_string(Engine engine) {
  switch (engine) {
    case Engine::automatic:
      return "auto";
    case Engine::perf:
      return "perf";
    case Engine::soft:
      return "soft";
    case Engine::direct:
      return "direct";
    case Engine::bpf:
      return "bpf";
    case Engine::rusage:
      return "rusage";
  }
  return "unknown";
}

std::string_view to_string(Status status) {
  switch (status) {
    case Status::exact:
      return "exact";
    case Status::counted:
      return "counted";
    case Status::scaled:
      return "scaled";
    case Status::modelled:
      return "modelled";
    case Status::unavailable:
      return "unavailable";
  }
  return "unknown";
}

std::string_view to_string(Flag flag) {
  switch (flag) {
    case Flag::proxy:
      return "proxy";
    case Flag::perturbed:
      return "perturbed";
    case Flag::disturbed:
      return "disturbed";
    case Flag::partial:
      return "partial";
  }
  return "unknown";
}

Count with_flags(const Count& count, Flags added) {
  Measurement measurement = count.measurement();
  measurement.flags |= added;
  return {count.label(), std::move(measurement)};
}

std::vector<std::string> names_of(Flags flags) {
  std::vector<std::string> names;
  for (const Flag flag : all_flags) {
    if (flags.has(flag)) names.emplace_back(to_string(flag));
  }
  return names;
}

Flags flag_named(std::string_view word) {
  for (const Flag flag : all_flags) {
    if (equal_ignoring_case(trim(word), to_string(flag))) return flag;
  }
  return {};
}

std::optional<double> Count::per(double elements) const {
  if (status() == Status::unavailable || !(elements > 0)) return std::nullopt;
  return static_cast<double>(measurement_.value) * scale() / elements;
}

}  // namespace perftally
