#include "engines/perf/topdown/model.hpp"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <utility>

#include "engines/perf/region/step.hpp"

namespace perftally::testing {
namespace {

constexpr greg_t trap_flag = 0x100;
constexpr std::uint64_t counter_mask = (std::uint64_t{1} << 48) - 1;
// No CPU has these counters, so rdpmc faults even where it is allowed.
constexpr std::uint32_t slots_number = 0x4000;
constexpr std::uint32_t metrics_number = 0x4001;
constexpr std::uint32_t first_general = 0x5000;
/// What an edge costs for each of its reads.
constexpr Work edge_work{20, 0, 20, 80, 10, 0, 5, 10};
constexpr std::array signals{SIGSEGV, SIGSYS, SIGTRAP};

TopdownModel* the_model = nullptr;

const auto edges_begin = reinterpret_cast<std::uint64_t>(&perf::perftally_perf_start_stub);
const auto edges_end = reinterpret_cast<std::uint64_t>(&perf::perftally_topdown_stop_stub) + 400;

/// From now on, a read(2) that an edge makes raises SIGSYS.
bool trap_reads_of_edges() {
  const auto load = [](std::size_t at) {
    return sock_filter{BPF_LD | BPF_W | BPF_ABS, 0, 0, static_cast<std::uint32_t>(at)};
  };
  const auto test = [](std::uint16_t how, std::uint64_t value, std::uint8_t yes, std::uint8_t no) {
    return sock_filter{static_cast<std::uint16_t>(BPF_JMP | how), yes, no,
                       static_cast<std::uint32_t>(value)};
  };
  constexpr std::size_t address = offsetof(seccomp_data, instruction_pointer);
  std::array program{load(offsetof(seccomp_data, nr)),
                     test(BPF_JEQ, SYS_read, 0, 6),
                     load(address + 4),
                     test(BPF_JEQ, edges_begin >> 32, 0, 4),
                     load(address),
                     test(BPF_JGE, edges_begin, 0, 2),
                     test(BPF_JGE, edges_end, 1, 0),
                     sock_filter{BPF_RET, 0, 0, SECCOMP_RET_TRAP},
                     sock_filter{BPF_RET, 0, 0, SECCOMP_RET_ALLOW}};
  const sock_fprog filter{program.size(), program.data()};
  return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
}

void begin_stepping() {
  asm volatile("lea -128(%%rsp), %%rsp; pushf; orl %0, (%%rsp); popf; lea 128(%%rsp), %%rsp"
               :
               : "i"(trap_flag)
               : "memory", "cc");
}

std::uint64_t share_of(std::uint64_t slots, std::uint64_t metrics, unsigned byte) {
  return slots * (metrics >> (8 * byte) & 0xff) / 0xff;
}

}  // namespace

TopdownModel::TopdownModel() {
  the_model = this;
  struct sigaction action {};
  action.sa_sigaction = on_signal;
  action.sa_flags = SA_SIGINFO;
  for (std::size_t at = 0; at < signals.size(); ++at) {
    sigaction(signals[at], &action, &old_actions_[at]);
  }
  static const bool traps = trap_reads_of_edges();
  if (!traps) std::abort();
}

TopdownModel::~TopdownModel() {
  the_model = nullptr;
  for (std::size_t at = 0; at < signals.size(); ++at) {
    if (signals[at] != SIGSYS) sigaction(signals[at], &old_actions_[at], nullptr);
  }
}

// The core.

void TopdownModel::interrupt(std::size_t mark, std::size_t instructions,
                             std::function<void()> event) {
  marks = 0;
  interrupted = false;
  chosen_mark_ = mark + 1;
  instructions_left_ = instructions;
  interruption_ = std::move(event);
}

bool TopdownModel::steps_on(greg_t address) {
  if (marks != chosen_mark_ || interrupted) return false;
  const auto at = static_cast<std::uint64_t>(address);
  if (at < edges_begin || at >= edges_end || instructions_left_-- > 0) return true;
  interruption_();
  interrupted = true;
  return false;
}

void TopdownModel::on_signal(int signal, siginfo_t* /*info*/, void* context) {
  greg_t* const registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  if (the_model == nullptr) {  // The filter cannot be taken off, and later tests count for real.
    registers[REG_RAX] =
        syscall(SYS_read, registers[REG_RDI], registers[REG_RSI], registers[REG_RDX]);
    return;
  }
  if (signal != SIGTRAP) the_model->emulate(signal, registers);
  registers[REG_EFL] &= ~trap_flag;
  if (the_model->steps_on(registers[REG_RIP])) registers[REG_EFL] |= trap_flag;
}

void TopdownModel::emulate(int signal, greg_t* registers) {
  ++marks;
  advance(edge_work, edge_work[0]);
  if (signal == SIGSYS) {
    Event& one = event(static_cast<int>(registers[REG_RDI]));
    system_calls += one.group->topdown ? 1 : 0;
    system_calls_in_edges += one.group->topdown ? 1 : 0;
    registers[REG_RAX] = read_event(one, {reinterpret_cast<std::uint64_t*>(registers[REG_RSI]),
                                          static_cast<std::size_t>(registers[REG_RDX]) / 8});
    return;
  }
  const auto* code = reinterpret_cast<const unsigned char*>(registers[REG_RIP]);
  if (code[0] != 0x0f || code[1] != 0x33) std::abort();
  const std::uint64_t value = rdpmc(static_cast<std::uint32_t>(registers[REG_RCX]));
  registers[REG_RAX] = static_cast<greg_t>(value & 0xffffffff);
  registers[REG_RDX] = static_cast<greg_t>(value >> 32);
  registers[REG_RIP] += 2;
}

void TopdownModel::run(const Work& work) {
  advance(work, work[0]);
  if (++marks == chosen_mark_) begin_stepping();
}

void TopdownModel::advance(const Work& work, std::uint64_t retired) {
  const std::uint64_t slots = slots_of(work);
  const std::uint64_t nanoseconds = (slots + 5) / 6;
  time_ns_ += nanoseconds;
  if (on_pmu_ != nullptr) {
    slots_ = (slots_ + slots) & counter_mask;
    for (unsigned byte = 0; byte < bytes; ++byte) behind_bytes_[byte] += work[byte];
  }
  for (Group& group : groups_) {
    if (!group.enabled) continue;
    group.enabled_ns += nanoseconds;
    if (!counting(group)) continue;
    group.running_ns += nanoseconds;
    for (Event* one : group.events) {
      if (one->kind == Kind::reference || (one->kind == Kind::slots && !group.topdown)) {
        one->count += slots;
      }
      if (one->kind == Kind::instructions) one->count += retired;
      one->page.time_offset = time_ns_ - group.page_ns;  // With a time_mult of 0, the clock.
    }
  }
}

std::uint64_t TopdownModel::metrics() const {
  std::uint64_t packed = 0;
  for (unsigned byte = 0; byte < bytes && slots_ > 0; ++byte) {
    const std::uint64_t rounded = (behind_bytes_[byte] * 0xff + slots_ / 2) / slots_;
    packed |= std::min<std::uint64_t>(rounded, 0xff) << (8 * byte);
  }
  return packed;
}

void TopdownModel::write_registers(std::uint64_t slots, std::uint64_t metrics) {
  slots_ = slots;
  for (unsigned byte = 0; byte < 8; ++byte) behind_bytes_[byte] = share_of(slots, metrics, byte);
}

std::uint64_t TopdownModel::rdpmc(std::uint32_t number) {
  if (number == slots_number) return slots_;
  if (number == metrics_number && !has_metrics) ++faulting_reads;
  if (number == metrics_number) return metrics();
  const Event& one = events_.at(number - first_general);
  return (one.count - static_cast<std::uint64_t>(one.page.offset)) & counter_mask;
}

// The kernel.

/// A total never falls, even when a byte does.
void TopdownModel::add_to_totals(Group& group, std::uint64_t last_slots,
                                 std::uint64_t last_metrics) {
  for (Event* one : group.events) {
    if (one->kind != Kind::slots && one->kind != Kind::share) continue;
    const bool share = one->kind == Kind::share && has_metrics;
    const std::uint64_t now = share ? share_of(slots_, metrics(), one->byte) : slots_;
    const std::uint64_t last = share ? share_of(last_slots, last_metrics, one->byte) : last_slots;
    if (now > last) one->count += now - last;
  }
}

void TopdownModel::update_pages(Group& group) {
  group.page_ns = time_ns_;
  for (Event* one : group.events) {
    perf_event_mmap_page& page = one->page;
    const bool packed = group.topdown && (one->kind == Kind::slots || one->kind == Kind::share);
    const auto place = std::ranges::find_if(events_, [&](const Event& any) { return &any == one; });
    std::uint32_t number = first_general + static_cast<std::uint32_t>(place - events_.begin());
    if (packed) number = one->kind == Kind::slots ? slots_number : metrics_number;
    page.lock += 2;
    page.index = counting(group) && one->kind != Kind::software ? number + 1 : 0;
    // A general counter is preloaded negative, here so that it soon wraps.
    page.offset = static_cast<std::int64_t>(one->count + (packed ? 0 : 100));
    page.time_enabled = group.enabled_ns;
    page.time_running = group.running_ns;
    page.time_offset = 0;
    page.pmc_width = 48;
    page.cap_user_rdpmc = true;
    page.cap_user_time = has_clock;
  }
}

void TopdownModel::switch_out() {
  Group* const group = std::exchange(on_pmu_, nullptr);
  if (group == nullptr) return;
  if (slots_ != 0) {
    add_to_totals(*group, group->saved_slots, group->saved_metrics);
    group->saved_slots = slots_;
    group->saved_metrics = metrics();
  }
  update_pages(*group);
}

/// With nothing saved, the registers keep whatever they hold.
void TopdownModel::switch_in(Group& group) {
  if (!std::exchange(group.started, true) || group.saved_slots != 0) {
    write_registers(group.saved_slots, group.saved_metrics);
  }
  on_pmu_ = &group;
  update_pages(group);
}

void TopdownModel::switch_context() {
  Group* const group = on_pmu_;
  switch_out();
  write_registers(777'000'000, 0x0000'ff00);
  if (group != nullptr) switch_in(*group);
}

void TopdownModel::give_turn_to(std::size_t group) {
  switch_out();
  for (Group& one : groups_) {
    if (one.enabled && one.topdown && group-- == 0) return switch_in(one);
  }
}

void TopdownModel::foreign_read() {
  std::array<std::uint64_t, 32> words{};
  if (on_pmu_ != nullptr) read_event(*on_pmu_->events.front(), words);
}

/// The handler neither subtracts nor clears what a switch saved.
void TopdownModel::overflow() {
  if (on_pmu_ == nullptr) return;
  add_to_totals(*on_pmu_, 0, 0);
  write_registers(0, 0);
}

long TopdownModel::read_event(Event& event, std::span<std::uint64_t> words) {
  Group& group = *event.group;
  if (&group == on_pmu_ && slots_ != 0) {
    add_to_totals(group, group.saved_slots, group.saved_metrics);
    write_registers(0, 0);
    group.saved_slots = group.saved_metrics = 0;
  }
  const std::size_t size = 3 + (group.read_as_one ? group.events.size() : 0);
  if (size > words.size()) return -ENOSPC;
  words[0] = group.read_as_one ? group.events.size() : event.count;
  words[1] = group.enabled_ns;
  words[2] = group.running_ns;
  for (std::size_t at = 3; at < size; ++at) words[at] = group.events[at - 3]->count;
  return static_cast<long>(8 * size);
}

TopdownModel::Event& TopdownModel::event(int fd) {
  const auto found = std::ranges::find(events_.rbegin(), events_.rend(), fd, &Event::fd);
  if (found == events_.rend()) std::abort();
  return *found;
}

void TopdownModel::forget_closed() {
  for (Event& one : events_) {
    if (one.fd < 0 || fcntl(one.fd, F_GETFD) != -1) continue;
    one.fd = -1;
    std::erase(one.group->events, &one);
    one.group->enabled = one.group->enabled && !one.group->events.empty();
  }
  if (on_pmu_ != nullptr && !on_pmu_->enabled) on_pmu_ = nullptr;
}

std::size_t TopdownModel::open_events() {
  forget_closed();
  return events_.size() - static_cast<std::size_t>(std::ranges::count(events_, -1, &Event::fd));
}

int TopdownModel::perf_event_open(const perf_event_attr& attributes, pid_t /*thread*/, int /*cpu*/,
                                  int leader) {
  forget_closed();
  const std::uint64_t code = attributes.config & 0xffff;
  Event made{.kind = Kind::instructions, .byte = static_cast<unsigned>(code >> 8 & 7)};
  if (code == 0x0400) made.kind = Kind::slots;
  if (code == 0x01a4) made.kind = Kind::reference;
  if ((code & 0xf8ff) == 0x8000) made.kind = Kind::share;
  if (attributes.type == PERF_TYPE_SOFTWARE) made.kind = Kind::software;

  Group* group = leader >= 0 ? event(leader).group : nullptr;
  const auto general = [](const Event* one) {
    return one->kind == Kind::reference || one->kind == Kind::instructions;
  };
  const auto taken = group != nullptr ? std::ranges::count_if(group->events, general) : 0;
  const bool led_by_slots = group != nullptr && group->events.front()->kind == Kind::slots;
  if ((made.kind == Kind::share && (!led_by_slots || made.byte >= bytes)) ||
      (made.kind == Kind::reference && !has_reference) ||
      (general(&made) && static_cast<std::size_t>(taken) >= general_counters)) {
    return -EINVAL;
  }
  made.group = group != nullptr ? group : &groups_.emplace_back();
  made.group->read_as_one = (attributes.read_format & PERF_FORMAT_GROUP) != 0;
  made.group->topdown = made.group->topdown || made.kind == Kind::share;
  made.fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
  made.group->events.push_back(&events_.emplace_back(made));
  return made.fd;
}

int TopdownModel::ioctl(int fd, unsigned long request, long /*argument*/) {
  if (request != PERF_EVENT_IOC_ENABLE) return 0;
  Group& group = *event(fd).group;
  group.enabled = true;
  if (group.topdown) {
    switch_out();
    switch_in(group);
  }
  return 0;
}

long TopdownModel::read(int fd, std::span<std::uint64_t> words) {
  system_calls += event(fd).group->topdown ? 1 : 0;
  const long returned = read_event(event(fd), words);
  advance(after_read, after_read[0]);
  return returned;
}

perf_event_mmap_page* TopdownModel::map(int fd, std::size_t /*data_pages*/) {
  if (!maps_pages) return nullptr;
  ++mapped;
  update_pages(*event(fd).group);
  return &event(fd).page;
}

std::uint64_t TopdownModel::now_ns() {
  if (++marks == chosen_mark_) begin_stepping();
  return time_ns_;
}

}  // namespace perftally::testing
