// perftally counts what a CPU did while it ran a few lines of a program.
//
//   auto counters = perftally::Counters::open("instructions:u,page-faults").value();
//   auto counts = counters.measure([&] { work(); });
//   std::optional<std::uint64_t> instructions = counts["instructions:u"].value();
//   std::cout << counts;
//
// Only Result::value() throws. The library never prints, exits, or changes a system setting.
#pragma once

#include <perftally/count.hpp>
#include <perftally/counters.hpp>
#include <perftally/counts.hpp>
#include <perftally/metric.hpp>
#include <perftally/region.hpp>
#include <perftally/result.hpp>

namespace perftally {

/// The version of the library that is running, such as "0.1.0".
PERFTALLY_API std::string_view version();

}  // namespace perftally
