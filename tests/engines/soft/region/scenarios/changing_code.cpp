// Code that changes between regions.

#include <dlfcn.h>
#include <sys/mman.h>
#include <cstring>
#include <thread>
#include <utility>

#include "scenario.hpp"

namespace perftally::testing {
namespace {

using Body = void (*)(void*);

/// Calibrated with a bare `ret`, as the C interface is.
Counters open_for_functions() {
  return Counters::open("instructions", {.engine = Engine::soft}, nullptr).value();
}

SCENARIO(plugins) {
  Counters counters = open_for_functions();
  void* first_address = nullptr;
  for (const char* name :
       {"libsoft_plugin_10.so", "libsoft_plugin_20.so", "libsoft_plugin_10.so"}) {
    void* plugin = dlopen(name, RTLD_NOW);
    void* work = dlsym(plugin, "work");
    if (first_address == nullptr) first_address = work;
    expect(work == first_address, "the address was used again");
    const Counts counts = counters.measure(reinterpret_cast<Body>(work), nullptr);
    dlclose(plugin);
    show("plugin", counts);
  }
}

/// The translator sees none of the system calls of a thread that runs natively.
SCENARIO(plugins_of_another_thread) {
  configure_regions("instructions", {.engine = Engine::soft}).value();
  {
    const Region outer{"outer"};
    Counters counters = open_for_functions();
    void* plugin = nullptr;
    void* work = nullptr;
    for (const char* name : {"libsoft_plugin_10.so", "libsoft_plugin_20.so"}) {
      std::thread{[&] {
        if (plugin != nullptr) dlclose(plugin);
        plugin = dlopen(name, RTLD_NOW);
        void* const before = std::exchange(work, dlsym(plugin, "work"));
        expect(before == nullptr || before == work, "the address was used again");
      }}.join();
      show("plugin", counters.measure(reinterpret_cast<Body>(work), nullptr));
    }
  }
}

SCENARIO(generated_code) {
  constexpr int writable = PROT_READ | PROT_WRITE;
  Counters counters = open_for_functions();
  for (const int protection : {writable | PROT_EXEC, PROT_READ | PROT_EXEC}) {
    void* code = mmap(nullptr, 4096, writable | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (const std::size_t length : {30, 5, 60}) {
      if ((protection & PROT_WRITE) == 0) mprotect(code, 4096, writable);
      std::memset(code, 0xc3, 4096);
      std::memset(code, 0x90, length);
      if ((protection & PROT_WRITE) == 0) mprotect(code, 4096, protection);
      show("code", counters.measure(reinterpret_cast<Body>(code), nullptr));
    }
  }
}

}  // namespace
}  // namespace perftally::testing
