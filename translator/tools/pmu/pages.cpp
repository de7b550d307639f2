// The kernel rewrites a dummy's page at each switch, so the program gets a copy that we write. Its
// counter holds the whole count, and its lock moves only when an event changes: a read is never
// retried by chance, and so always takes the same instructions.

#include "translator/tools/pmu/pages.hpp"

#include <linux/perf_event.h>
#include <sys/mman.h>

#include <cerrno>

#include "translator/core/dispatch.hpp"
#include "translator/core/hooks.hpp"
#include "translator/linux/memory_calls.hpp"
#include "translator/tools/counting/counting.hpp"
#include "translator/tools/pmu/descriptors.hpp"
#include "translator/tools/pmu/sampling/ring.hpp"

namespace perftally::translator {
namespace pmu {
namespace {

constexpr unsigned counter_width = 48;
constexpr Word counter_mask = (Word{1} << counter_width) - 1;
/// Intel's fixed counter of instructions, which some programs read without a look at the page.
constexpr std::uint32_t fixed_instructions = 1 << 30;

/// Its index is the number of its counter.
struct Page {
  Word id;  ///< Of the event. 0 marks a free slot.
  bool counts_instructions;
  bool is_writable;
  bool withdrawn;
  Address shown;    ///< Where the program has it.
  Address alias;    ///< Where we write it, and the ring after it.
  Address kernels;  ///< The dummy's own mapping, which keeps the event alive.
  Word size;
};

Pool<Page, 1024> pages;

const Page* page_with_counter(std::uint32_t number) {
  if (number < pages.capacity) return pages[number].id != 0 ? &pages[number] : nullptr;
  for (const Page& page : pages) {
    if (number == fixed_instructions && page.id != 0 && page.counts_instructions) return &page;
  }
  return nullptr;
}

/// The part that describes the counter and its clock.
perf_event_mmap_page copy_of_kernels(const Page& page) {
  const auto& source = *pointer<perf_event_mmap_page>(page.kernels);
  perf_event_mmap_page copy;
  do {
    const std::uint32_t lock = __atomic_load_n(&source.lock, __ATOMIC_ACQUIRE);
    __builtin_memcpy(&copy, &source, sizeof copy);
    copy.lock = lock;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  } while (__atomic_load_n(&source.lock, __ATOMIC_ACQUIRE) != copy.lock);
  return copy;
}

void write_page(const LockedTable& books, const Page& page, const Counter& counter, bool is_new) {
  auto& shown = *pointer<perf_event_mmap_page>(page.alias);
  // A page has no way to give an error, but no count is negative.
  const bool fails = page.withdrawn || has_missed_work(books, event_of(counter));
  const std::uint32_t index = is_counting(counter) && !fails ? pages.index_of(page) + 1 : 0;
  const auto offset = fails ? -1 : static_cast<std::int64_t>(index != 0 ? 0 : counter.count);
  if (!is_new && shown.index == index && shown.offset == offset) return;
  perf_event_mmap_page next = copy_of_kernels(page);
  next.lock = __atomic_add_fetch(&shown.lock, 1, __ATOMIC_SEQ_CST);
  next.index = index;
  next.offset = offset;
  next.cap_user_rdpmc = !fails;
  next.pmc_width = counter_width;
  __builtin_memcpy(&shown, &next, is_new ? sizeof next : offsetof(perf_event_mmap_page, data_head));
  __atomic_add_fetch(&shown.lock, 1, __ATOMIC_SEQ_CST);
}

const Counter* counter_of(const LockedTable& books, const Page& page) {
  const OpenEvent* event = event_with(books, page.id);
  return event != nullptr ? first_counter(books, *event) : nullptr;
}

void unmap_own_views(const Page& page) {
  if (page.alias != 0) sys(SYS_munmap, page.alias, page.size);
  sys(SYS_munmap, page.kernels, page.size);
}

/// Another mapping of the same event in this process, if there is one.
const Page* twin_of(const Page& page) {
  for (const Page& other : pages) {
    if (other.id == page.id && &other != &page) return &other;
  }
  return nullptr;
}

/// Sets `shown` and `alias`, or returns an errno negated.
long map_copy(const SystemCall& call, Page& page) {
  SystemCall anonymous = call;
  anonymous.arguments[2] = PROT_READ | PROT_WRITE;
  anonymous.arguments[3] |= MAP_ANONYMOUS;
  anonymous.arguments[4] = ~Word{0};
  long shown = 0;
  make_memory_call(anonymous, shown);
  if (failed(shown)) return shown;
  {
    const Locked lock;
    if (const Page* twin = twin_of(page))
      sys(SYS_mremap, twin->alias, 0, page.size, MREMAP_MAYMOVE | MREMAP_FIXED, shown);
  }
  sys(SYS_madvise, shown, page.size, MADV_DONTFORK);
  const long alias = sys(SYS_mremap, shown, 0, page.size, MREMAP_MAYMOVE);
  if (failed(alias)) {
    sys(SYS_munmap, shown, page.size);
    return alias;
  }
  sys(SYS_mprotect, shown, page.size, call.arguments[2]);
  page.shown = static_cast<Address>(shown);
  page.alias = static_cast<Address>(alias);
  return 0;
}

long add_page(Thread& thread, Page page) {
  const LockedTable books{thread};
  const Counter* counter = counter_of(books, page);
  const bool is_first = twin_of(page) == nullptr;
  Page* slot = counter != nullptr ? take_slot(pages, &Page::id) : nullptr;
  if (slot == nullptr) {
    sys(SYS_munmap, page.shown, page.size);
    return -ENOMEM;
  }
  page.counts_instructions = event_of(*counter).source == instructions;
  *slot = page;
  write_page(books, *slot, *counter, is_first);
  if (is_first && page.size > page_size)
    add_ring(books, event_of(*counter), page.alias, page.kernels, page.size, !page.is_writable);
  return static_cast<long>(page.shown);
}

void remove_page(const LockedTable& books, Page& page) {
  Ring* ring = ring_of(books, event_with(books, page.id));
  const Page* twin = twin_of(page);
  if (ring != nullptr && twin == nullptr) remove_ring(books, page.id);
  if (ring != nullptr && twin != nullptr) {
    ring->ours = twin->alias;
    ring->kernels = twin->kernels;
    ring->frees_kernels = twin->is_writable;
  }
  unmap_own_views(page);
  free_slot(pages, &Page::id, page);
}

bool lies_in(const Page& page, Address start, Word size) {
  return page.id != 0 && page.shown >= start && page.shown - start < size;
}

Word value_of_counter(Thread& thread, std::uint32_t number) {
  LockedTable books{thread};
  const Page* page = page_with_counter(number);
  const Counter* counter = page != nullptr ? counter_of(books, *page) : nullptr;
  if (counter == nullptr) return 0;  // Another thread has just unmapped it.
  books.settle([counter](const Counter& other) { return &other == counter; });
  return counter->count & counter_mask;
}

}  // namespace

long map_event(Thread& thread, const SystemCall& call, Word id) {
  const Word size = call.arguments[1];
  const long kernels = sys(SYS_mmap, 0, size, call.arguments[2] | PROT_READ,
                           call.arguments[3] & MAP_TYPE, call.arguments[4], call.arguments[5]);
  if (failed(kernels)) return kernels;
  Page page{.id = id,
            .is_writable = (call.integer(2) & PROT_WRITE) != 0,
            .kernels = static_cast<Address>(kernels),
            .size = size};
  long result = map_copy(call, page);
  if (result == 0) result = add_page(thread, page);
  if (failed(result)) unmap_own_views(page);
  return result;
}

void forget_pages(Thread& thread, Address start, Word size) {
  bool any = false;
  for (const Page& page : pages) any = any || lies_in(page, start, size);
  if (!any || start % page_size != 0) return;
  LockedTable books{thread};
  for (Page& page : pages) {
    if (lies_in(page, start, size)) remove_page(books, page);
  }
  release_closed(books);
}

void forget_all_pages() {
  for (Page& page : pages) page.id = 0;
  pages.used = 0;
}

bool is_mapped(const LockedTable& /*books*/, const OpenEvent& event) {
  for (const Page& page : pages) {
    if (page.id == event.id) return true;
  }
  return false;
}

void withdraw_pages(LockedTable& books) {
  for (Page& page : pages) page.withdrawn = true;
  update_pages(books);
}

void update_pages(LockedTable& books) {
  for (const Page& page : pages) {
    if (const Counter* counter = counter_of(books, page)) write_page(books, page, *counter, false);
  }
}

}  // namespace pmu

bool is_emulated_counter(const Thread& thread) {
  return pmu::page_with_counter(static_cast<std::uint32_t>(thread.context.registers[rcx])) !=
         nullptr;
}

void read_counter(Thread& thread) {
  hooks::count_system_call(thread, 1);
  const Word value =
      pmu::value_of_counter(thread, static_cast<std::uint32_t>(thread.context.registers[rcx]));
  thread.context.registers[rax] = value & 0xffffffff;
  thread.context.registers[rdx] = value >> 32;
  // It is 0f 33, and no prefix is 0f.
  while (*pointer<std::uint8_t>(thread.context.pc) != 0x0f) ++thread.context.pc;
  thread.context.pc += 2;
  continue_translated(thread);
}

}  // namespace perftally::translator
