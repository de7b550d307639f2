#include "profile/register_values.hpp"

#include <algorithm>

namespace perftally::profile {
namespace {

/// User registers say nothing about a sample in the kernel.
std::optional<std::uint64_t> value_in(const perfdata::Sample& sample, unsigned number) {
  if (sample.mode() == PERF_RECORD_MISC_USER) {
    if (const auto value = sample.user_registers().at(number)) return value;
  }
  return sample.at_sample.at(number);
}

void count(std::vector<CommonValue>& values, std::uint64_t value) {
  auto held = std::ranges::find(values, value, &CommonValue::value);
  if (held == values.end()) {
    if (values.size() < RegisterValuesBuilder::max_values) {
      held = values.insert(held, {value});
    } else {
      held = std::ranges::min_element(values, {}, &CommonValue::at_most);
      *held = {value, 0, held->at_most};
    }
  }
  ++held->at_least;
  ++held->at_most;
}

}  // namespace

void RegisterValuesBuilder::add(const perfdata::Sample& sample, const Function& function) {
  const auto value = value_in(sample, number_);
  ++(value ? found_.samples : found_.samples_without);
  if (!value) return;
  const std::uint32_t index = function_ids_(function.id, 0);
  if (index == found_.functions.size()) found_.functions.push_back({&function});
  ++found_.functions[index].samples;
  count(found_.functions[index].values, *value);
}

RegisterValues RegisterValuesBuilder::finish(std::string name) && {
  found_.name = std::move(name);
  std::ranges::sort(found_.functions, {}, [](const FunctionValues& one) {
    return std::pair{~one.samples, one.function->id};
  });
  for (FunctionValues& function : found_.functions) {
    std::ranges::sort(function.values, {}, [](const CommonValue& one) {
      return std::pair{~one.at_least, one.value};
    });
  }
  return std::move(found_);
}

}  // namespace perftally::profile
