// Made-up recordings whose functions have any name, by way of a JIT map.
#pragma once

#include <algorithm>
#include <sstream>

#include "perfdata/perf_file_builder.hpp"
#include "support/tool.hpp"

namespace perftally::testing {

class Recordings : public Tool {
 protected:
  using Stack = std::vector<std::string>;  ///< The outermost function first.

  static perf_event_attr with(std::uint64_t fields) {
    return PerfFileBuilder::attributes(PerfFileBuilder::usual_fields | fields);
  }

  /// After the events.
  void start() {
    file.name(1, 1, "app");
    file.mapping({.start = base, .length = base, .path = "//anon"});
  }

  void start(const perf_event_attr& attributes) {
    file.event("cycles", attributes);
    start();
  }

  std::uint64_t address_of(const std::string& function) {
    return addresses_.try_emplace(function, base + 16 * addresses_.size() + 8).first->second;
  }

  void add(const Stack& stack, FakeSample sample = {}) {
    sample.ip = address_of(stack.back());
    for (const std::string& name : stack) sample.call_chain.push_back(address_of(name));
    sample.call_chain.push_back(PERF_CONTEXT_USER);
    std::ranges::reverse(sample.call_chain);
    file.sample(sample);
  }

  void save() {
    std::ostringstream map;
    for (const auto& [name, address] : addresses_)
      map << std::hex << address - 8 << " 10 " << name << '\n';
    directory.write("tmp/perf-1.map", map.str());
    directory.write("perf.data", file.bytes());
  }

  Ran report(const std::string& flags = "") {
    save();
    return sh("perftally report --symfs . " + flags);
  }

  /// The events of `report --json`.
  json events(const std::string& flags = "") {
    const Ran ran = report("--json " + flags);
    EXPECT_EQ(ran.status, 0) << ran;
    return json::parse(ran.out).at("events");
  }

  PerfFileBuilder file;

 private:
  static constexpr std::uint64_t base = 0x10000000;
  std::map<std::string, std::uint64_t> addresses_;
};

}  // namespace perftally::testing
