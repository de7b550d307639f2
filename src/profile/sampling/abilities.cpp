#include "profile/sampling/abilities.hpp"

#include "engines/perf_event/attributes.hpp"
#include "os/descriptor.hpp"

namespace perftally::sampling {

Abilities Abilities::of(os::Kernel& kernel) {
  const auto takes = [&](void (*change)(perf_event_attr&)) {
    perf_event_attr attributes = perf_event::dummy_event();
    attributes.disabled = true;
    change(attributes);
    return static_cast<bool>(os::Descriptor{kernel.perf_event_open(attributes, 0, -1, -1)});
  };
  return {
      .kernel_mode = takes([](perf_event_attr& event) { event.exclude_kernel = false; }),
      .build_ids = takes([](perf_event_attr& event) { event.build_id = true; }),
      .latency_parts =
          takes([](perf_event_attr& event) { event.sample_type = PERF_SAMPLE_WEIGHT_STRUCT; }),
      .threads_alone =
          takes([](perf_event_attr& event) { event.inherit = event.inherit_thread = true; }),
      .lost_counts = takes([](perf_event_attr& event) { event.read_format = PERF_FORMAT_LOST; }),
      .inherited_counts = takes([](perf_event_attr& event) {
        event.inherit = true;
        event.sample_type = PERF_SAMPLE_READ | PERF_SAMPLE_TID;
      }),
  };
}

}  // namespace perftally::sampling
