// Named regions.

#include <sys/wait.h>
#include <unistd.h>
#include <thread>

#include "scenario.hpp"

namespace perftally::testing {
namespace {

[[gnu::noinline]] void nest_regions() {
  const Region outer{"outer"};
  nops<1>();
  { const Region empty{"empty"}; }
  const Region inner{"inner"};
  nops<100>();
}

/// With the default events and engine.
SCENARIO(plain_regions) {
  nest_regions();
  std::thread{nest_regions}.join();
}

SCENARIO(named_regions) {
  configure_regions("instructions,stores", {.engine = Engine::soft}).value();
  plain_regions();
  expect_released();
  for (const RegionCounts& region : regions()) {
    show(region.name.c_str(), region.inclusive);
    show(region.name.c_str(), region.exclusive);
  }
}

SCENARIO(troubled_regions) {
  configure_regions("instructions", {.engine = Engine::soft}).value();
  try {
    const Region region{"thrown"};
    throw_one();
  } catch (int) {
    expect_released();
  }
  {
    const Region region{"parent"};
    std::thread{[] { keep(static_cast<void*>(new Region{"never left"})); }}.join();
  }
  pid_t child = 0;
  {
    const Region region{"forked"};
    child = fork();
  }
  if (child == 0) {
    nest_regions();
    show("child", regions().at(0).inclusive);
    return;
  }
  wait(nullptr);
  for (const RegionCounts& region : regions()) show_status(region.name.c_str(), region.inclusive);
}

}  // namespace
}  // namespace perftally::testing
