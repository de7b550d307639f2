// What this kernel lets this user ask of a sampling event, found by trying.
#pragma once

#include "os/kernel.hpp"

namespace perftally::sampling {

/// Each is tried alone, so that a later EINVAL can only be about the event itself.
struct KernelFeatures {
  bool kernel_mode = true;
  bool build_ids = true;         ///< In the records of mappings. Linux 5.12.
  bool weight_struct = true;     ///< PERF_SAMPLE_WEIGHT_STRUCT. Linux 5.12.
  bool inherit_thread = true;    ///< inherit_thread. Linux 5.13.
  bool lost_counts = true;       ///< PERF_FORMAT_LOST. Linux 6.0.
  bool inherited_counts = true;  ///< PERF_SAMPLE_READ with inherit. Linux 6.12.

  static KernelFeatures of(os::Kernel& kernel);
};

/// Samples cycles on the calling thread for a moment, on the PMU and at the precision of the plan's
/// event. True only if that ran and gave no sample.
bool gives_no_samples(const perf_event_attr& planned, std::uint64_t ibs_filter, os::Kernel& kernel);

}  // namespace perftally::sampling
