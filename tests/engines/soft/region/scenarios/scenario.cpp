// Usage: soft_scenarios NAME

#include "scenario.hpp"

#include <map>

#include "translator/abi/request.hpp"

#define QUOTED(...) #__VA_ARGS__
#define EXPANDED(...) QUOTED(__VA_ARGS__)

namespace perftally::testing {
namespace {

std::map<std::string_view, void (*)()>& scenarios() {
  static std::map<std::string_view, void (*)()> all;
  return all;
}

void show_flags(const Count& count) {
  for (const Flag flag : {Flag::proxy, Flag::perturbed, Flag::disturbed, Flag::partial}) {
    if (count.flags().has(flag)) std::printf("(%s)", to_string(flag).data());
  }
}

}  // namespace

bool add_scenario(std::string_view name, void (*run)()) {
  return scenarios().emplace(name, run).second;
}

void show_status(const char* name, const Counts& counts) {
  std::printf("%s", name);
  for (const Count& count : counts) {
    std::printf(" %s/%s", to_string(count.engine()).data(), to_string(count.status()).data());
    show_flags(count);
  }
  std::printf("\n");
}

void show(const char* name, const Counts& counts) {
  std::printf("%s", name);
  for (const Count& count : counts) {
    if (count.status() == Status::exact) {
      std::printf(" %lu", count.value().value_or(0));
    } else {
      std::printf(" %s: %s", to_string(count.status()).data(), count.reason().c_str());
    }
    show_flags(count);
  }
  std::printf("\n");
}

void expect(bool holds, const char* what) {
  if (!holds) std::printf("not so: %s\n", what);
}

/// Asks as the library does.
void expect_released() {
  using translator::ClientRequest;
  ClientRequest request{};
  for (const ClientRequest::Kind kind : {ClientRequest::hold, ClientRequest::release}) {
    request.kind = kind;
    asm volatile(EXPANDED(PERFTALLY_REQUEST_NOP) : : "D"(&request) : "memory");
  }
  expect(request.served == request.launched, "the thread was released");
}

}  // namespace perftally::testing

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace perftally::testing;
  const auto scenario = scenarios().find(argc == 2 ? argv[1] : "");
  if (scenario == scenarios().end()) return 2;
  scenario->second();
  expect_released();
}
