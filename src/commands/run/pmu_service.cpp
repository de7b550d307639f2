#include "commands/run/pmu_service.hpp"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <climits>
#include <csignal>

namespace perftally::tool {
namespace {

namespace pmu = translator::pmu;

/// In the order of pmu::Remark. Each text is printed after the number of events that it applies to.
constexpr std::array<const char*, pmu::remark_count> remark_wordings{
    "also asked for kernel mode, and counted user mode only",
    "counted the misses of a model, not those of this CPU",
    "gave no count, but an error: part of the work ran natively",
    "gave no count, but an error, to native code or io_uring",
    "did not open or got no ring buffer: the kernel would record addresses of translated code, or "
    "counts of 0; fix: sample instructions, or do without `run`",
    "lost samples in a child process, which cannot write to the ring buffer",
    "did not open: cycles are not emulated",
    "did not open: no such event is emulated",
    "did not open: this kind of sampling is not emulated",
    "did not open: only user mode is emulated",
    "did not open: counting a whole CPU or cgroup, or a running process on a given CPU, is not "
    "emulated",
    "did not open: only the command's own threads are counted, unless they run natively",
    "did not open: a miss model starts in another process only at its exec",
    "did not open: this kind of breakpoint on execution is not emulated",
};

bool is_loss(pmu::Remark remark) {
  return remark >= pmu::Remark::missed_work && remark <= pmu::Remark::sampled_elsewhere;
}

bool has_left(const soft::ThreadTally& thread) {
  return !thread.live && thread.id > 0 && kill(thread.id, 0) != 0 && errno == ESRCH;
}

}  // namespace

PmuService::PmuService(soft::LedgerFile file, os::Mapping first_chunk)
    : file_(std::move(file)),
      first_chunk_(std::move(first_chunk)),
      reader_(file_, soft::LedgerReader::Scope::each_thread),
      service_(file_, reader_) {
  ledger().emulates_pmu = true;
  ledger().chunk[0].tag = translator::Chunk::claimed;  // For the table.
  table().tool = getpid();
}

pmu::Table& PmuService::table() const {
  return *reinterpret_cast<pmu::Table*>(first_chunk_.bytes().data() + pmu::table_offset);
}

/// Fills in the counters that a process has marked as `asked`. That process holds the table's lock.
void PmuService::answer() {
  const std::uint32_t question = table().question;
  if (question == table().answered) return;
  const soft::LedgerTotals reading = reader_.read();
  for (pmu::Counter& counter : table().counters) {
    if (!counter.asked) continue;
    const auto found = reading.threads.find(counter.serial);
    const soft::ThreadTally not_started;
    const soft::ThreadTally& thread = found != reading.threads.end() ? found->second : not_started;
    const std::size_t source = table().events[counter.event].source;
    counter.answer = source < std::size(thread.tally.of) ? thread.tally.of[source] : 0;
    counter.gone = has_left(thread);
  }
  table().answered = question;
  syscall(SYS_futex, &table().answered, FUTEX_WAKE, INT_MAX);
}

std::vector<std::string> PmuService::remarks(bool losses) const {
  std::vector<std::string> texts;
  for (std::size_t remark = 0; remark < remark_wordings.size(); ++remark) {
    const std::uint32_t events = table().remarks[remark];
    if (events == 0 || is_loss(static_cast<pmu::Remark>(remark)) != losses) continue;
    texts.push_back(
        fmt::format("{} event{} {}", events, events == 1 ? "" : "s", remark_wordings[remark]));
  }
  return texts;
}

}  // namespace perftally::tool
