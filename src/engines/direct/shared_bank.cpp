#include "engines/direct/shared_bank.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <cerrno>

namespace perftally::direct {
namespace {

constexpr unsigned bank_lock_byte = PMU_COUNTERS;

struct flock on_byte(short type, unsigned byte) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
}

}  // namespace

SharedBank::Lock::Lock(const SharedBank& bank) : bank_(bank) {
  bank_.lock(F_WRLCK, bank_lock_byte);
}
SharedBank::Lock::~Lock() { bank_.lock(F_UNLCK, bank_lock_byte); }

void SharedBank::share(int cpu, const os::FileTree& files) {
  if (mapping_ || private_.held != 0) return;
  const std::string directory = files.locate("/run/perftally");
  mkdir(directory.c_str(), 0700);
  // The 1 is the version of pmu_bank's layout.
  const std::string path = fmt::format("{}/cpu{}.bank1", directory, cpu);
  os::GuardedDescriptor file{open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600)};
  // Allocate the file: on a full disk, a store to a sparse mapping would raise SIGBUS.
  if (fallocate(file.get(), 0, 0, sizeof(pmu_bank)) != 0) return;
  auto mapping = os::Mapping::shared(file.get(), sizeof(pmu_bank));
  if (!mapping) return;
  file_ = std::move(file);
  mapping_ = std::move(*mapping);
}

pmu_bank* SharedBank::get() {
  return mapping_ ? reinterpret_cast<pmu_bank*>(mapping_->bytes().data()) : &private_;
}

void SharedBank::hold_only(CounterSet counters) {
  for (unsigned counter = 0; counter < PMU_COUNTERS; ++counter) {
    const CounterSet bit = PMU_BIT(counter);
    if (((counters ^ ours_) & bit) != 0) lock((counters & bit) != 0 ? F_RDLCK : F_UNLCK, counter);
  }
  ours_ = counters;
}

CounterSet SharedBank::abandoned() {
  CounterSet counters = get()->held & ~ours_;
  for (unsigned counter = 0; mapping_ && counter < PMU_COUNTERS; ++counter) {
    if ((counters & PMU_BIT(counter)) == 0) continue;
    struct flock rival = on_byte(F_WRLCK, counter);
    if (fcntl(file_.get(), F_OFD_GETLK, &rival) != 0 || rival.l_type != F_UNLCK)
      counters &= ~PMU_BIT(counter);
  }
  return counters;
}

// OFD locks belong to the descriptor, so they also separate two users in one process.
void SharedBank::lock(short type, unsigned byte) const {
  struct flock request = on_byte(type, byte);
  while (fcntl(file_.get(), F_OFD_SETLKW, &request) != 0 && errno == EINTR) continue;
}

}  // namespace perftally::direct
