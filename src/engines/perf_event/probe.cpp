#include "engines/perf_event/probe.hpp"

#include <atomic>

#include "engines/perf_event/attributes.hpp"
#include "os/mapping.hpp"

namespace perftally::perf_event {

Probe::Probe(std::span<const events::Encoding> encodings, os::Kernel& kernel, bool pinned)
    : kernel_(&kernel) {
  for (const events::Encoding& encoding : encodings) {
    perf_event_attr attributes =
        attributes_for(encoding, {.user = true, .pinned = pinned}, {}, leader_ < 0);
    if (!members_.emplace_back(open_event(kernel, attributes, 0, -1, leader_))) continue;
    if (open_++ == 0) leader_ = members_.back().get();
  }
  if (open_ > 0) kernel.ioctl(leader_, PERF_EVENT_IOC_ENABLE, 0);
}

std::optional<Probe::Counts> Probe::count(void (*work)()) {
  if (open_ == 0) return std::nullopt;
  std::vector<std::uint64_t> before(ReadFormat::in_group(0, open_).words);
  std::vector<std::uint64_t> after(before.size());
  const long first_read = kernel_->read(leader_, before);
  work();
  const long second_read = kernel_->read(leader_, after);

  Counts counts;
  std::size_t position = 0;
  for (const os::Descriptor& member : members_) {
    counts.emplace_back();
    if (!member) continue;
    const ReadFormat format = ReadFormat::in_group(position++, open_);
    const Reading begin = format.decode(first_read, before.data());
    const Reading end = format.decode(second_read, after.data());
    // With a coarse clock the times may not advance, so check only that no time was missed.
    const bool ran_throughout = end.running_ns > 0 && end.enabled_ns - end.running_ns ==
                                                          begin.enabled_ns - begin.running_ns;
    if (begin.fault != Fault::none || end.fault != Fault::none || !ran_throughout)
      return std::nullopt;
    counts.back() = end.value - begin.value;
  }
  return counts;
}

void on_core_of(const events::CorePmu& pmu, os::Kernel& kernel, const events::Machine& machine,
                const std::function<void()>& action) {
  if (!machine.hybrid()) return action();
  const os::CpuList allowed = kernel.affinity();
  const os::CpuList cores = os::intersect(allowed, pmu.cpus);
  if (cores.empty() || !kernel.set_affinity(cores)) return;
  action();
  kernel.set_affinity(allowed);
}

void run_known_loop() {
  std::uint64_t rounds = known_loop_branches / 2;
  std::uint64_t sum = 0;
#ifdef __x86_64__
  asm volatile("1: .rept 125; add %1, %0; .endr; dec %1; jz 2f; jmp 1b; 2:"
#else
  asm volatile("1: .rept 125; add %0, %0, %1; .endr; subs %1, %1, 1; b.eq 2f; b 1b; 2:"
#endif
               : "+r"(sum), "+r"(rounds)
               :
               : "cc");
}

void run_mixed_work() {
  // A fresh page is in no TLB.
  const auto page = os::Mapping::anonymous(4096);
  if (!page) return;
  auto* const words = reinterpret_cast<std::uint64_t*>(page->bytes().data());
  std::uint64_t random = 1;
  for (std::size_t round = 0; round < 64; ++round) {
    std::uint64_t& word = words[8 * round];  // Each round has a cache line of its own.
    random = random * 6364136223846793005 + 1442695040888963407 +
             std::atomic_ref{word}.load(std::memory_order_relaxed);
    if (random >> 63 != 0) std::atomic_ref{word}.fetch_add(1);
#ifdef __x86_64__
    asm volatile("movq $0, %0; clflush %0; mfence; cmpq $0, %0" : "+m"(word) : : "cc");
#endif
  }
}

}  // namespace perftally::perf_event
