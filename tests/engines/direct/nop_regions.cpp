#include "engines/direct/nop_regions.hpp"

namespace perftally::testing {
namespace {

template <int Count>
[[gnu::always_inline]] inline void nops() {
  asm volatile(".rept %c0; nop; .endr" : : "i"(Count));
}

template <int Count>
constexpr NopRegion region_of = {
    .nops = Count,
    .between_start_and_stop =
        [](Counters& counters) {
          counters.start();
          nops<Count>();
          return counters.stop();
        },
    .measured = [](Counters& counters) { return counters.measure([] { nops<Count>(); }); },
    .between_c_macros =
        [](perftally_counters* counters) {
          perftally_start(counters);
          nops<Count>();
          perftally_stop(counters);
        },
    .measured_in_c =
        [](perftally_counters* counters) {
          perftally_measure(
              counters, [](void*) { nops<Count>(); }, nullptr);
        },
    .named =
        [] {
          const Region outer{"outer"};
          nops<Count>();
          const Region inner{"inner"};
          nops<Count>();
        }};

}  // namespace

const std::array<NopRegion, 3> nop_regions = {region_of<0>, region_of<1>, region_of<100>};

Result<Counters> open_direct(std::string_view events) {
  return Counters::open(events, {.engine = Engine::direct});
}

}  // namespace perftally::testing
