#include "translator/tools/pmu/sampling/sampling.hpp"

#include "translator/support/memory.hpp"
#include "translator/tools/pmu/calls/calls.hpp"
#include "translator/tools/pmu/sampling/ring.hpp"
#include "translator/x86_64/linux/core_pmu.hpp"

namespace perftally::translator::pmu {
namespace {

constexpr Word unsupported_fields = PERF_SAMPLE_BRANCH_STACK | PERF_SAMPLE_AUX |
                                    PERF_SAMPLE_CGROUP | PERF_SAMPLE_CODE_PAGE_SIZE |
                                    -Word{PERF_SAMPLE_WEIGHT_STRUCT << 1};
constexpr std::uint16_t default_max_stack = 127;

/// The record being built, under the process's lock. It may reach 64 KiB, too much for our stack.
LazyStatic<Word[65528 / sizeof(Word)]> buffer;

class RecordWriter {
 public:
  RecordWriter(LockedTable& locked, const OpenEvent& event)
      : locked_{locked}, thread_{locked.caller()}, event_{event}, asked_{event.attributes} {}

  Record sample(Word period, int descriptor) {
    put_if(PERF_SAMPLE_IDENTIFIER, event_.id);
    put_if(PERF_SAMPLE_IP, thread_.context.pc);
    put_thread_and_time();
    put_if(PERF_SAMPLE_ADDR, 0);
    put_ids_and_cpu();
    put_if(PERF_SAMPLE_PERIOD, period);
    if (has(PERF_SAMPLE_READ) && !put_counts(descriptor)) return {};
    if (has(PERF_SAMPLE_CALLCHAIN)) put_call_chain();
    put_if(PERF_SAMPLE_RAW, sizeof(std::uint32_t));  // Its size, and four bytes of zeros.
    if (has(PERF_SAMPLE_REGS_USER)) put_registers(asked_.sample_regs_user);
    if (has(PERF_SAMPLE_STACK_USER)) put_stack();
    put_if(PERF_SAMPLE_WEIGHT_TYPE, 0);
    put_if(PERF_SAMPLE_DATA_SRC, no_data_source);
    put_if(PERF_SAMPLE_TRANSACTION, 0);
    if (has(PERF_SAMPLE_REGS_INTR)) put_registers(asked_.sample_regs_intr);
    put_if(PERF_SAMPLE_PHYS_ADDR, 0);
    put_if(PERF_SAMPLE_DATA_PAGE_SIZE, 0);
    return finish(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
  }

  Record loss(Word records) {
    put(event_.id);
    put(records);
    if (asked_.sample_id_all != 0) {
      put_thread_and_time();
      put_ids_and_cpu();
      put_if(PERF_SAMPLE_IDENTIFIER, event_.id);
    }
    return finish(PERF_RECORD_LOST, 0);
  }

 private:
  static constexpr std::size_t capacity = sizeof *buffer / sizeof(Word);
  /// Words kept free for the fields that follow those of variable size.
  static constexpr std::size_t reserved = 64;
  static constexpr Word no_data_source = PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) |
                                         PERF_MEM_S(SNOOP, NA) | PERF_MEM_S(LOCK, NA) |
                                         PERF_MEM_S(TLB, NA) | PERF_MEM_S(LVLNUM, NA);

  [[nodiscard]] bool has(Word field) const { return (asked_.sample_type & field) != 0; }
  [[nodiscard]] std::size_t room() const {
    return size_ + reserved < capacity ? capacity - reserved - size_ : 0;
  }
  void put(Word value) {
    if (size_ < capacity) words_[size_++] = value;
  }
  void put_if(Word field, Word value) {
    if (has(field)) put(value);
  }

  void put_thread_and_time() {
    if (has(PERF_SAMPLE_TID))
      put(static_cast<Word>(sys(SYS_getpid)) | static_cast<Word>(thread_.tid) << 32);
    if (has(PERF_SAMPLE_TIME)) put(asked_.use_clockid != 0 ? time_on(asked_.clockid) : perf_time());
  }

  void put_ids_and_cpu() {
    put_if(PERF_SAMPLE_ID, event_.id);
    put_if(PERF_SAMPLE_STREAM_ID, event_.id);
    if (!has(PERF_SAMPLE_CPU)) return;
    auto cpu = static_cast<unsigned>(event_.cpu);
    if (event_.cpu < 0) sys(SYS_getcpu, &cpu, 0, 0);
    put(cpu);
  }

  bool put_counts(int descriptor) {
    const long bytes =
        read_event(locked_, event_, descriptor, address_of(words_ + size_), room() * sizeof(Word));
    if (bytes > 0) size_ += static_cast<std::size_t>(bytes) / sizeof(Word);
    return bytes > 0;
  }

  void put_call_chain() {
    const std::size_t count_at = size_;
    put(0);
    if (asked_.exclude_callchain_user != 0) return;
    put(PERF_CONTEXT_USER);
    put(thread_.context.pc);
    Address frame = thread_.context.frame_pointer();
    const unsigned most =
        asked_.sample_max_stack != 0 ? asked_.sample_max_stack : default_max_stack;
    for (unsigned depth = 1; depth < most && room() > 0; ++depth) {
      if (!readable(frame, 2 * sizeof(Word))) break;
      put(pointer<Word>(frame)[1]);
      frame = pointer<Word>(frame)[0];
    }
    words_[count_at] = size_ - count_at - 1;
  }

  void put_registers(Word mask) {
    put(PERF_SAMPLE_REGS_ABI_64);
    for (; mask != 0; mask &= mask - 1)
      put(sampled_register(thread_.context, static_cast<unsigned>(__builtin_ctzll(mask))));
  }

  void put_stack() {
    const std::size_t wanted = asked_.sample_stack_user / sizeof(Word);
    const std::size_t bytes = std::min(wanted, room()) * sizeof(Word);
    put(bytes);
    if (bytes == 0) return;
    const Address top = thread_.context.stack_pointer();
    Address end = top;
    while (end < top + bytes && readable(end, 1)) end = page_floor(end) + page_size;
    const std::size_t filled = std::min(end - top, bytes);
    __builtin_memset(words_ + size_, 0, bytes);
    __builtin_memcpy(words_ + size_, pointer<void>(top), filled);
    size_ += bytes / sizeof(Word);
    put(filled);
  }

  Record finish(std::uint32_t type, std::uint16_t misc) const {
    const perf_event_header header{type, misc, static_cast<std::uint16_t>(size_ * sizeof(Word))};
    __builtin_memcpy(words_, &header, sizeof header);
    return {address_of(words_), header.size};
  }

  LockedTable& locked_;
  const Thread& thread_;
  const OpenEvent& event_;
  const perf_event_attr& asked_;
  Word* const words_ = *buffer;
  std::size_t size_ = 1;  ///< In words. The first is the header.
};

}  // namespace

bool can_sample(const perf_event_attr& attributes) {
  const bool reads_inherited =
      attributes.inherit != 0 && (attributes.sample_type & PERF_SAMPLE_READ) != 0;
  return (attributes.sample_type & unsupported_fields) == 0 && !reads_inherited &&
         attributes.precise_ip == 0 && attributes.sigtrap == 0 && attributes.write_backward == 0;
}

void record_sample(LockedTable& locked, const Counter& counter, int descriptor) {
  OpenEvent& event = event_of(counter);
  OpenEvent* owner = ring_owner(locked, event);
  if (owner == nullptr || !owner->sampling.has_ring) return;
  Ring* ring = ring_of(locked, owner);
  Word& unreported = owner->sampling.unreported_losses;
  if (ring != nullptr && unreported != 0 && ring->put(RecordWriter{locked, event}.loss(unreported)))
    unreported = 0;
  const bool written = ring != nullptr && unreported == 0 &&
                       ring->put(RecordWriter{locked, event}.sample(counter.period, descriptor));
  if (written) return ring->wake_if_due(event, descriptor);
  ++unreported;
  ++event.sampling.losses;
  if (ring == nullptr) remark_once(Remark::sampled_elsewhere, event.sampling.lost_elsewhere);
}

}  // namespace perftally::translator::pmu
