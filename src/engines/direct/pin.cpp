#include "engines/direct/pin.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <vector>

#include "os/process_wide.hpp"

namespace perftally::direct {

Result<std::unique_ptr<Pin>> Pin::to(int cpu, os::Processors& processors) {
  os::CpuList before = processors.affinity(0);
  if (const int status = processors.set_affinity(0, {cpu}); status != 0) {
    return system_error(-status, fmt::format("cannot pin the thread to CPU {}", cpu),
                        "choose a CPU that is online, and in this process's cpuset");
  }
  return std::unique_ptr<Pin>{new Pin{cpu, std::move(before), processors}};
}

Result<std::shared_ptr<Pin>> Pin::here(os::Processors& processors) {
  const os::ProcessWide<std::vector<std::weak_ptr<Pin>>> pins;
  std::erase_if(*pins, [](const auto& pin) { return pin.expired(); });
  const int cpu = processors.current();
  for (const auto& known : *pins) {
    const std::shared_ptr<Pin> pin = known.lock();
    if (pin && pin->thread_ == gettid() && pin->processors_ == &processors && pin->holds())
      return pin;
  }
  auto pinned = to(cpu, processors);
  PERFTALLY_TRY(pinned);
  const std::shared_ptr<Pin> pin = std::move(*pinned);
  pins->push_back(pin);
  return pin;
}

Pin::Pin(int cpu, os::CpuList before, os::Processors& processors)
    : only_{cpu},
      before_(std::move(before)),
      process_(getpid()),
      thread_(gettid()),
      processors_(&processors) {}

Pin::~Pin() {
  // If the thread has exited, its id may now belong to another process.
  if (getpid() != process_ || tgkill(process_, thread_, 0) != 0) return;
  if (holds()) processors_->set_affinity(thread_ == gettid() ? 0 : thread_, before_);
}

bool Pin::holds() const {
  return processors_->affinity(thread_ == gettid() ? 0 : thread_) == only_;
}

}  // namespace perftally::direct
