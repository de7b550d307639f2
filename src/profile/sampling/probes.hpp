// Finds out, by trying, what this kernel and PMU support for sampling.
#pragma once

#include "os/kernel.hpp"

namespace perftally::sampling {

/// Each feature is tried on its own, so that a later EINVAL can only be about the event itself.
struct KernelFeatures {
  bool kernel_mode = true;
  bool build_ids = true;         ///< Build ids in mapping records. Linux 5.12.
  bool weight_struct = true;     ///< PERF_SAMPLE_WEIGHT_STRUCT. Linux 5.12.
  bool inherit_thread = true;    ///< Inheriting to threads but not to processes. Linux 5.13.
  bool lost_counts = true;       ///< PERF_FORMAT_LOST. Linux 6.0.
  bool inherited_counts = true;  ///< PERF_SAMPLE_READ with inherit. Linux 6.12.

  static KernelFeatures of(os::Kernel& kernel);
};

/// A hypervisor may offer sampling, PEBS or IBS but deliver no samples. This briefly samples cycles
/// on the calling thread, with `planned`'s PMU and precision. True if the trial ran and got none.
bool gives_no_samples(const perf_event_attr& planned, std::uint64_t ibs_filter, os::Kernel& kernel);

}  // namespace perftally::sampling
