// Finds out whether an event that opens also gives samples. A hypervisor may advertise PEBS or IBS,
// or counters that interrupt, and never deliver.
#pragma once

#include "profile/sampling/plan.hpp"

namespace perftally::sampling {

/// Samples cycles on the calling thread for a moment, on the PMU and at the precision of the plan's
/// event. True only if that ran and gave no sample.
bool gives_no_samples(const Plan& plan, std::size_t event, os::Kernel& kernel);

}  // namespace perftally::sampling
