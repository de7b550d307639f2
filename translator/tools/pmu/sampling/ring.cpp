#include "translator/tools/pmu/sampling/ring.hpp"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include <ctime>

namespace perftally::translator::pmu {
namespace {

LazyStatic<Pool<Ring, 1024>> rings;
std::atomic<bool> any_tracks;

perf_event_mmap_page& control_of(Address mapping) {
  return *pointer<perf_event_mmap_page>(mapping);
}

Word head_of(Address mapping) {
  return __atomic_load_n(&control_of(mapping).data_head, __ATOMIC_ACQUIRE);
}

/// Records and rings are made of whole words, so no word crosses the end of a ring.
Word& word_at(Address mapping, Word data_size, Word position) {
  return *pointer<Word>(mapping + page_size + position % data_size);
}

/// A page-fault event that makes the kernel write one sample whenever fire() is called.
class Trigger {
 public:
  Trigger(perf_event_attr attributes, int cpu) {
    attributes.type = PERF_TYPE_SOFTWARE;
    attributes.size = sizeof attributes;
    attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
    attributes.sample_period = 1;
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    event_.reset(sys(SYS_perf_event_open, &attributes, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC));
  }

  [[nodiscard]] int descriptor() const { return event_.get(); }

  static void fire() {
    alignas(page_size) static volatile char page[page_size];
    sys(SYS_madvise, page, page_size, MADV_DONTNEED);
    page[0] = 1;
  }

 private:
  File event_;
};

/// Has the kernel wake whoever polls the ring of the event. False if that failed.
bool wake_pollers(const Ring& ring, const OpenEvent& event, int descriptor) {
  perf_event_attr attributes{};
  attributes.wakeup_events = 1;
  attributes.use_clockid = event.attributes.use_clockid;
  attributes.clockid = event.attributes.clockid;
  const Trigger trigger{attributes, event.cpu};
  const Word before = head_of(ring.kernel_view);
  if (sys(SYS_ioctl, trigger.descriptor(), PERF_EVENT_IOC_SET_OUTPUT, descriptor) != 0)
    return false;
  Trigger::fire();
  return head_of(ring.kernel_view) != before;
}

/// Copies the kernel's records to our ring, except the samples, which wake_pollers() has caused.
void copy_records(Ring& ring) {
  static LazyStatic<Word[65536 / sizeof(Word)]> buffer;
  Word* const record = *buffer;
  const Word head = head_of(ring.kernel_view);
  if (head - ring.copied > ring.data_size) ring.copied = head;  // The kernel overwrote them.
  while (ring.copied != head) {
    perf_event_header header{};
    __builtin_memcpy(&header, &word_at(ring.kernel_view, ring.data_size, ring.copied),
                     sizeof header);
    if (header.size < sizeof header || header.size > head - ring.copied) header.size = 0;
    for (Word at = 0; at < header.size; at += sizeof(Word))
      record[at / sizeof(Word)] = word_at(ring.kernel_view, ring.data_size, ring.copied + at);
    // If our ring is full, the record stays in the kernel's, which counts any that are lost.
    const bool wanted = header.size != 0 && header.type != PERF_RECORD_SAMPLE;
    if (wanted && !ring.put({address_of(record), header.size})) break;
    ring.copied = header.size != 0 ? ring.copied + header.size : head;
  }
  if (ring.can_write_kernel_view)
    __atomic_store_n(&control_of(ring.kernel_view).data_tail, ring.copied, __ATOMIC_RELEASE);
}

Word offset_of_perf_clock() {
  perf_event_attr attributes{};
  attributes.sample_type = PERF_SAMPLE_TIME;
  const Trigger trigger{attributes, -1};
  const long start =
      sys(SYS_mmap, 0, 2 * page_size, PROT_READ, MAP_SHARED, trigger.descriptor(), 0);
  if (failed(start)) return 0;
  const auto mapping = static_cast<Address>(start);
  // Twice, since the first call and the first read cause page faults of their own.
  for (int round = 0; round < 2; ++round) Trigger::fire();
  const Word now = time_on(CLOCK_MONOTONIC_RAW);
  const Word head = head_of(mapping);
  const Word offset = head != 0 ? word_at(mapping, page_size, head - sizeof(Word)) - now : 0;
  sys(SYS_munmap, mapping, 2 * page_size);
  return offset;
}

}  // namespace

bool Ring::put(Record record) {
  perf_event_mmap_page& control = control_of(own_view);
  const Word head = control.data_head;
  const Word used = overwrites ? 0 : head - __atomic_load_n(&control.data_tail, __ATOMIC_ACQUIRE);
  if (paused || record.size == 0 || used >= data_size || record.size >= data_size - used)
    return false;
  for (Word at = 0; at < record.size; at += sizeof(Word))
    word_at(own_view, data_size, head + at) = *pointer<Word>(record.start + at);
  __atomic_store_n(&control.data_head, head + record.size, __ATOMIC_RELEASE);
  return true;
}

void Ring::wake_if_due(const OpenEvent& event, int descriptor) {
  const std::uint32_t every = event.attributes.watermark == 0 ? event.attributes.wakeup_events : 0;
  if (every != 0 && ++samples_since_wakeup >= every) {
    samples_since_wakeup = 0;
    owes_wakeup = true;
  }
  if (head_of(own_view) - head_at_wakeup > watermark) {
    head_at_wakeup += watermark;
    owes_wakeup = true;
  }
  if (!owes_wakeup || descriptor < 0) return;
  owes_wakeup = !wake_pollers(*this, event, descriptor);
  copy_records(*this);
}

bool is_denied_a_ring(const OpenEvent* event) {
  if (event == nullptr || !event->has_false_records) return false;
  remark(Remark::false_records);
  return true;
}

OpenEvent* ring_owner(const LockedTable& locked, OpenEvent& event) {
  return event.sampling.output != 0 ? event_with(locked, event.sampling.output) : &event;
}

Ring* ring_of(const LockedTable& /*locked*/, const OpenEvent* event) {
  return event != nullptr ? find_slot(*rings, &Ring::id, event->id) : nullptr;
}

bool add_ring(const LockedTable& /*locked*/, OpenEvent& event, Address own_view,
              Address kernel_view, Word size, bool overwrites) {
  Ring* ring = take_slot(*rings, &Ring::id);
  if (ring == nullptr) return false;
  const Word data_size = page_ceiling(size) - page_size;
  const Word asked = event.attributes.watermark != 0 ? event.attributes.wakeup_watermark : 0;
  *ring = {.id = event.id,
           .own_view = own_view,
           .kernel_view = kernel_view,
           .data_size = data_size,
           .watermark = asked == 0 ? data_size / 2 : std::min(asked, data_size),
           .overwrites = overwrites,
           .can_write_kernel_view = !overwrites};
  control_of(own_view).data_head = control_of(own_view).data_tail = 0;
  event.sampling.has_ring = true;
  if (event.tracks) any_tracks = true;
  return true;
}

void remove_ring(const LockedTable& locked, Word id) {
  if (OpenEvent* event = event_with(locked, id)) event->sampling.has_ring = false;
  if (Ring* ring = find_slot(*rings, &Ring::id, id)) free_slot(*rings, &Ring::id, *ring);
}

void forget_all_rings() {
  rings->used = 0;
  any_tracks = false;
}

bool expects_kernel_records() { return any_tracks; }

void expect_kernel_records() { any_tracks = true; }

void copy_kernel_records(const LockedTable& /*locked*/) {
  for (Ring& ring : *rings) {
    if (ring.id != 0) copy_records(ring);
  }
}

Word perf_time() {
  // Both clocks follow the TSC, with no corrections.
  static Word offset;
  if (offset == 0) offset = offset_of_perf_clock();
  return time_on(CLOCK_MONOTONIC_RAW) + offset;
}

}  // namespace perftally::translator::pmu
