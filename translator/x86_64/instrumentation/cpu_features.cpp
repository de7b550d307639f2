#include "translator/x86_64/instrumentation/cpu_features.hpp"

#include <cpuid.h>

#include "translator/x86_64/instrumentation/vector_kernels.hpp"

namespace perftally::translator {

void detect_cpu_features() {
  unsigned unused = 0;
  unsigned basic = 0;
  unsigned extended = 0;
  unsigned later = 0;
  if (__get_cpuid_count(7, 0, &unused, &extended, &later, &unused) == 0) return;
  cpu_features.bmi2 = (extended & bit_BMI2) != 0;

  constexpr unsigned needed =
      bit_BMI2 | bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL;
  if ((extended & needed) != needed || (later & bit_AVX512VBMI2) == 0) return;
  __cpuid(1, unused, unused, basic, unused);
  if ((basic & bit_OSXSAVE) == 0) return;
  unsigned enabled = 0;
  asm("xgetbv" : "=a"(enabled), "=d"(unused) : "c"(0));
  cpu_features.wide_vectors = (enabled & SavedVectors::components) == SavedVectors::components;
}

}  // namespace perftally::translator
