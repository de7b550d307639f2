// Old names, until commands/record has switched.
#pragma once

#include "profile/sampling/description.hpp"
#include "profile/sampling/record_counts.hpp"

namespace perftally::perfdata {
using Description = FileDescription;
}
namespace perftally::sampling {
using Census = RecordCounts;
using Request = SamplingRequest;
using Target = SamplingTarget;
using Plan = SamplingPlan;
}  // namespace perftally::sampling
