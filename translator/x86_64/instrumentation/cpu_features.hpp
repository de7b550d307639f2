// The optional instructions with which the logs are written and replayed. They change no count.
#pragma once

namespace perftally::translator {

struct CpuFeatures {
  bool bmi2;
  /// AVX-512 as of Ice Lake and Zen 4. Earlier CPUs would lower their clock rate for it.
  bool wide_vectors;
};

/// All false until detect_cpu_features() is called.
inline CpuFeatures cpu_features;
void detect_cpu_features();

}  // namespace perftally::translator
