// A perf.data file, read whole for tests to look at.
#pragma once

#include <gtest/gtest.h>

#include <map>

#include "perfdata/reading/reader.hpp"

namespace perftally::testing {

struct Recorded : perfdata::Listener {
  struct Sample {
    std::string event;
    int tid = 0;
    std::uint64_t ip = 0;
    std::uint64_t address = 0;
    std::map<unsigned, std::uint64_t> user_registers;
    std::vector<std::uint64_t> counts;
  };

  perfdata::Recording recording;
  perfdata::ReadSummary summary;
  std::vector<Sample> samples;
  std::map<int, std::string> names;
  std::map<std::string, std::string> build_ids;  ///< By the paths of all mappings.

  explicit Recorded(const std::string& path) {
    auto reader = perfdata::Reader::open(path).value();
    live_ = &reader.recording();
    summary = reader.read(*this).value();
    recording = reader.recording();
  }

  void on_sample(const perfdata::Sample& sample) override {
    Sample& kept = samples.emplace_back(
        Sample{live_->events[sample.event].name, sample.tid, sample.ip, sample.address});
    for (unsigned number = 0; number < 64; ++number) {
      if (const auto value = sample.user_registers().at(number))
        kept.user_registers[number] = *value;
    }
    for (std::size_t i = 0; i < sample.counts.size; ++i)
      kept.counts.push_back(sample.counts[i].value);
  }
  void on_name(const perfdata::ThreadName& name) override { names[name.tid] = name.name; }
  void on_mapping(const perfdata::Mapping& mapping) override {
    build_ids[std::string{mapping.path}] = mapping.build_id;
  }

 private:
  const perfdata::Recording* live_;
};

}  // namespace perftally::testing
