// The C interface to per-core tracking.

#include "capi/convert.hpp"
#include "counting/library_call.hpp"
#include "counting/regions/per_process.hpp"
#include "counting/tracking/core_tracker.hpp"

using namespace perftally;
using counting::CoreEvent;
using counting::CoreTracker;
using counting::library_call;

namespace {

static_assert(static_cast<int>(CoreEvent::clock) == PERFTALLY_CORE_CLOCK &&
              static_cast<int>(CoreEvent::tlb_misses) == PERFTALLY_CORE_TLB_MISSES);

CoreTracker& tracker() {
  static constinit counting::PerProcess<CoreTracker> trackers;
  return trackers.get([] {
    return CoreTracker{os::Kernel::host(), os::Processors::host(), events::Machine::host()};
  });
}

Result<CoreEvent> to_event(int event) {
  if (event >= 0 && event <= PERFTALLY_CORE_TLB_MISSES) return static_cast<CoreEvent>(event);
  return Error{Errc::unknown_event, "no event has the number " + std::to_string(event),
               "pass a perftally_core_event, such as PERFTALLY_CORE_INSTRUCTIONS"};
}

int code_of(const Result<void>& result, perftally_error* error) {
  return result ? PERFTALLY_OK : capi::report(result.error(), error);
}

}  // namespace

int perftally_core_init(int engine, perftally_error* error) {
  return library_call([&]() -> int {
    const perftally_options wanted{.size = sizeof wanted, .engine = engine};
    const auto options = capi::to_options(&wanted);
    if (options) return code_of(tracker().init(options->engine), error);
    return capi::report(
        {Errc::invalid_argument, "no engine has the number " + std::to_string(engine),
         "pass PERFTALLY_ENGINE_AUTO, _PERF or _DIRECT"},
        error);
  });
}

int perftally_core_deinit(perftally_error* error) {
  return library_call([&]() -> int { return code_of(tracker().deinit(), error); });
}

int perftally_core_start_tracking(int event, perftally_error* error) {
  return library_call([&]() -> int {
    const auto known = to_event(event);
    return code_of(known ? tracker().start(*known) : known.error(), error);
  });
}

int perftally_core_stop_tracking(int event, perftally_error* error) {
  return library_call([&]() -> int {
    const auto known = to_event(event);
    return code_of(known ? tracker().stop(*known) : known.error(), error);
  });
}

int perftally_core_get_value(int event, uint64_t* value, uint32_t* flags, perftally_error* error) {
  return library_call([&]() -> int {
    if (value == nullptr) {
      return capi::report({Errc::invalid_argument, "`value` is NULL", "pass a place for the count"},
                          error);
    }
    const auto known = to_event(event);
    const auto read = known ? tracker().value(*known) : known.error();
    if (!read) return capi::report(read.error(), error);
    *value = read->value;
    if (flags != nullptr) *flags = read->flags.bits();
    return PERFTALLY_OK;
  });
}
