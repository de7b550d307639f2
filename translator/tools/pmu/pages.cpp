// The kernel rewrites a dummy event's page at each context switch, so the program maps our copy.
// The emulated counter holds the whole count, and the page's sequence lock changes only with the
// event's state. So the program never retries a read, and always runs the same instructions.

#include "translator/tools/pmu/pages.hpp"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include <cerrno>

#include "translator/core/dispatch.hpp"
#include "translator/linux/memory_calls.hpp"
#include "translator/tools/pmu/calls/calls.hpp"
#include "translator/tools/pmu/descriptors.hpp"
#include "translator/tools/pmu/pmu_tool.hpp"
#include "translator/tools/pmu/sampling/ring.hpp"
#include "translator/x86_64/linux/core_pmu.hpp"

namespace perftally::translator::pmu {
namespace {

constexpr Word counter_mask = (Word{1} << counter_width) - 1;

/// One mmap of an emulated event. Its index in `pages` is the counter number that rdpmc takes.
struct MappedPage {
  Word id;  ///< The event's id. 0 marks a free slot.
  bool counts_instructions;
  bool is_writable;
  bool withdrawn;
  Address program_view;  ///< The address that mmap returned to the program.
  Address own_view;      ///< Our writable mapping of the same memory.
  Address kernel_view;   ///< The dummy's own mapping, which keeps the event alive.
  Word size;
};

Pool<MappedPage, 1024> pages;

const MappedPage* page_with_counter(std::uint32_t number) {
  if (number < pages.used) return pages[number].id != 0 ? &pages[number] : nullptr;
  for (const MappedPage& page : pages) {
    if (number == fixed_instruction_counter && page.id != 0 && page.counts_instructions)
      return &page;
  }
  return nullptr;
}

/// A consistent copy of the kernel's page, which has the event's times and the clock's scale.
perf_event_mmap_page copy_of_kernel_page(const MappedPage& page) {
  const auto& source = *pointer<perf_event_mmap_page>(page.kernel_view);
  perf_event_mmap_page copy;
  do {
    const std::uint32_t lock = __atomic_load_n(&source.lock, __ATOMIC_ACQUIRE);
    __builtin_memcpy(&copy, &source, sizeof copy);
    copy.lock = lock;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  } while (__atomic_load_n(&source.lock, __ATOMIC_ACQUIRE) != copy.lock);
  return copy;
}

void write_page(const LockedTable& locked, const MappedPage& page, const Counter& counter,
                bool is_new) {
  auto& header = *pointer<perf_event_mmap_page>(page.own_view);
  OpenEvent& event = event_of(counter);
  // The page cannot report an error, so it shows -1, which no real count is.
  const bool fails = page.withdrawn || has_missed_work(locked, event);
  // Another process cannot update our page, so a shared event is read with rdpmc even if stopped.
  const bool shared = group_has(&table->events[event.leader], &OpenEvent::shared);
  event.page_is_stopped = counter.on_other_cpu || (!is_counting(counter) && !shared);
  const std::uint32_t index = event.page_is_stopped || fails ? 0 : pages.index_of(page) + 1;
  const auto offset = fails ? -1 : static_cast<std::int64_t>(index != 0 ? 0 : counter.count);
  if (!is_new && header.index == index && header.offset == offset) return;
  perf_event_mmap_page next = copy_of_kernel_page(page);
  next.lock = __atomic_add_fetch(&header.lock, 1, __ATOMIC_SEQ_CST);
  next.index = index;
  next.offset = offset;
  next.cap_user_rdpmc = !fails;
  next.pmc_width = counter_width;
  __builtin_memcpy(&header, &next,
                   is_new ? sizeof next : offsetof(perf_event_mmap_page, data_head));
  __atomic_add_fetch(&header.lock, 1, __ATOMIC_SEQ_CST);
}

const Counter* counter_of(const LockedTable& locked, const MappedPage& page) {
  const OpenEvent* event = event_with(locked, page.id);
  return event != nullptr ? first_counter(locked, *event) : nullptr;
}

void unmap_own_views(const MappedPage& page) {
  if (page.own_view != 0) sys(SYS_munmap, page.own_view, page.size);
  sys(SYS_munmap, page.kernel_view, page.size);
}

/// Another mapping of the same event in this process, if there is one.
const MappedPage* other_mapping_of(const MappedPage& page) {
  for (const MappedPage& other : pages) {
    if (other.id == page.id && &other != &page) return &other;
  }
  return nullptr;
}

/// Sets `program_view` and `own_view`, or returns an errno negated.
long map_copy(const SystemCall& call, MappedPage& page) {
  SystemCall anonymous = call;
  anonymous.arguments[2] = PROT_READ | PROT_WRITE;
  anonymous.arguments[3] |= MAP_ANONYMOUS;
  anonymous.arguments[4] = ~Word{0};
  const long program_view = make_memory_call(anonymous).value_or(-EINVAL);
  if (failed(program_view)) return program_view;
  {
    const Locked lock;
    if (const MappedPage* other = other_mapping_of(page))
      sys(SYS_mremap, other->own_view, 0, page.size, MREMAP_MAYMOVE | MREMAP_FIXED, program_view);
  }
  sys(SYS_madvise, program_view, page.size, MADV_DONTFORK);
  const long own_view = sys(SYS_mremap, program_view, 0, page.size, MREMAP_MAYMOVE);
  if (failed(own_view)) {
    sys(SYS_munmap, program_view, page.size);
    return own_view;
  }
  sys(SYS_mprotect, program_view, page.size, call.arguments[2]);
  page.program_view = static_cast<Address>(program_view);
  page.own_view = static_cast<Address>(own_view);
  return 0;
}

long add_page(Thread& thread, MappedPage page) {
  const LockedTable locked{thread};
  const Counter* counter = counter_of(locked, page);
  const bool is_first = other_mapping_of(page) == nullptr;
  MappedPage* slot = counter != nullptr ? take_slot(pages, &MappedPage::id) : nullptr;
  if (slot == nullptr) {
    sys(SYS_munmap, page.program_view, page.size);
    return -ENOMEM;
  }
  page.counts_instructions = event_of(*counter).source == instructions;
  *slot = page;
  write_page(locked, *slot, *counter, is_first);
  if (is_first && page.size > page_size)
    add_ring(locked, event_of(*counter), page.own_view, page.kernel_view, page.size,
             !page.is_writable);
  return static_cast<long>(page.program_view);
}

void remove_page(const LockedTable& locked, MappedPage& page) {
  OpenEvent* event = event_with(locked, page.id);
  Ring* ring = ring_of(locked, event);
  const MappedPage* other = other_mapping_of(page);
  if (event != nullptr && other == nullptr) event->page_is_stopped = false;
  if (ring != nullptr && other == nullptr) remove_ring(locked, page.id);
  if (ring != nullptr && other != nullptr) {
    ring->own_view = other->own_view;
    ring->kernel_view = other->kernel_view;
    ring->can_write_kernel_view = other->is_writable;
  }
  unmap_own_views(page);
  free_slot(pages, &MappedPage::id, page);
}

Word value_of_counter(Thread& thread, std::uint32_t number) {
  LockedTable locked{thread};
  const MappedPage* page = page_with_counter(number);
  const Counter* counter = page != nullptr ? counter_of(locked, *page) : nullptr;
  if (counter == nullptr) return 0;  // Another thread has just unmapped it.
  locked.update([counter](const Counter& other) { return &other == counter; });
  return counter->count & counter_mask;
}

}  // namespace

long map_event(Thread& thread, const SystemCall& call, Word id) {
  const Word size = call.arguments[1];
  const long kernel_view = sys(SYS_mmap, 0, size, call.arguments[2] | PROT_READ,
                               call.arguments[3] & MAP_TYPE, call.arguments[4], call.arguments[5]);
  if (failed(kernel_view)) return kernel_view;
  MappedPage page{.id = id,
                  .is_writable = (call.integer(2) & PROT_WRITE) != 0,
                  .kernel_view = static_cast<Address>(kernel_view),
                  .size = size};
  long result = map_copy(call, page);
  if (result == 0) result = add_page(thread, page);
  if (failed(result)) unmap_own_views(page);
  return result;
}

void forget_pages(Thread& thread, Address start, Word size) {
  const auto is_unmapped = [=](const MappedPage& page) {
    return page.id != 0 && page.program_view >= start && page.program_view - start < size;
  };
  if (start % page_size != 0 || std::ranges::none_of(pages, is_unmapped)) return;
  LockedTable locked{thread};
  for (MappedPage& page : pages) {
    if (is_unmapped(page)) remove_page(locked, page);
  }
  release_closed(locked);
}

void forget_all_pages() { pages.used = 0; }

bool is_mapped(const LockedTable& /*locked*/, const OpenEvent& event) {
  return find_slot(pages, &MappedPage::id, event.id) != nullptr;
}

void withdraw_pages(LockedTable& locked) {
  for (MappedPage& page : pages) page.withdrawn = true;
  update_pages(locked);
}

void update_pages(LockedTable& locked) {
  for (const MappedPage& page : pages) {
    if (const Counter* counter = counter_of(locked, page))
      write_page(locked, page, *counter, false);
  }
}

bool PmuTool::emulates_counter(const Thread& thread) {
  return page_with_counter(counter_to_read(thread.context)) != nullptr;
}

void PmuTool::on_counter_read(Thread& thread) {
  hooks::count_system_call(thread, 1);  // Like a system call, the rdpmc belongs to no block.
  finish_counter_read(thread.context, value_of_counter(thread, counter_to_read(thread.context)));
  apply_table_changes(thread);
  continue_translated(thread);
}

}  // namespace perftally::translator::pmu
