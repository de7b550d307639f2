#include "translator/core/reuse/reuse.hpp"
#include "translator/core/code_map.hpp"

#include <linux/close_range.h>
#include <linux/sched.h>

#include <bitset>

#include "translator/core/reuse/batch_builder.hpp"
#include "translator/core/reuse/store.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/linux/signals/rseq.hpp"
#include "translator/support/private_pages.hpp"
#include "translator/x86_64/decoding/patterns.hpp"
#include "translator/x86_64/reuse/portable_code.hpp"

namespace perftally::translator {
namespace {

/// Fewer new fragments than this are translated again faster than they are saved.
constexpr std::uint32_t fewest_to_save = 4;
/// A process that can do so saves whenever its journal has grown this long.
constexpr Word usual_journal = 128 << 10;

/// A mapping of a file's code.
struct CodeMapping {
  Range mapping;
  Word key;
  std::uint32_t intact_bytes;  ///< How much of its file in the cache directory could be read.
  std::uint32_t next_slot;     ///< The first slot of the store that has not been looked at.
  bool has_new_code;
};

constexpr std::uint32_t most_modules = 256;
CodeMapping modules[most_modules];
std::uint32_t module_count;

struct Workspace {
  Batch batch;
  Journal journal;
  BatchBuilder builder;
  /// The blocks that discarded hot traces had replaced, by a hash. They have been saved already.
  std::bitset<1 << 15> was_hot;
};
Workspace* workspace;  ///< Null until the program starts.
/// The process is the command itself, and there is no cache directory. So only its children and
/// the programs that it execs can use what it saves.
bool saves_only_for_children;
bool has_discarded_hot_traces;
Word first_generation;

std::span<CodeMapping> all_modules() { return {modules, module_count}; }

/// Whether no other thread can be using the process's descriptors or its code cache.
bool is_alone(const Locked& lock) {
  int threads = 0;
  for_each_thread(lock, [&threads](const Thread& thread) { threads += thread.closed ? 0 : 1; });
  return threads <= 1 && !process.has_native_threads;
}

template <std::size_t Size>
Word hash_of(const Word (&words)[Size]) {
  return hash_of_code(pointer<std::uint8_t>(address_of(words)), sizeof words);
}

/// Each program has its own translations of a library, since each uses another part of it.
Word hash_of_program() {
  return hash_of_code(pointer<std::uint8_t>(address_of(process.executable)),
                      __builtin_strlen(process.executable));
}

/// Whether to add saved code to the code cache, or only to note what need not be saved again.
enum class Reading : std::uint8_t { restores, compares };

void take_batch(const Locked& lock, const CodeMapping& module, Reading reading) {
  const Batch::Contents saved = workspace->batch.contents();
  if (module.has_new_code) {
    const auto block_at = [&](Word pc) { return code_cache(lock).find(module.mapping.start + pc); };
    for (const SavedFragment& fragment : saved.fragments)
      workspace->journal.cross_out(block_at(saved.blocks[fragment.first_block].pc),
                                   /*is_entry=*/false);
    for (const std::uint32_t pc : saved.late_entries)
      workspace->journal.cross_out(block_at(pc), /*is_entry=*/true);
  }
  // The file may have been truncated since it was mapped.
  if (reading == Reading::restores && readable(module.mapping.end - 1, 1))
    restore(lock, saved, module.mapping);
}

void read_store(const Locked& lock, Store& store, CodeMapping& module, Reading reading) {
  const std::uint32_t end = Store::size();
  while (store.read_next(workspace->batch, module.key, module.next_slot, end))
    take_batch(lock, module, reading);
}

void restore_module(const Locked& lock, CodeMapping& module) {
  CodeCache& cache = code_cache(lock);
  module.key = hash_of({module.key, encoding_context(cache, module.mapping.start)});
  const std::uint32_t first_exit = cache.exit_count();
  File file;
  open_cache_file(file, module.key);
  while (file && workspace->batch.read(file.get(), module.intact_bytes, module.key)) {
    take_batch(lock, module, Reading::restores);
    module.intact_bytes += workspace->batch.size();
  }
  Store store;
  read_store(lock, store, module, Reading::restores);
  cache.link_exits_from(first_exit);
}

/// A debugger or a uprobe may have patched the code, which gives the process its own page.
bool may_be_patched(const CodeCache& cache, const NewCode& code, PrivatePages& pages) {
  for (const CodeCache::Source& source : cache.sources().subspan(code.first_source, code.sources)) {
    if (pages.may_hold(source.start) || pages.may_hold(source.start + source.size - 1)) return true;
  }
  return false;
}

void save_module(const Locked& lock, Store& store, PrivatePages& pages, CodeMapping& module) {
  read_store(lock, store, module, Reading::compares);
  BatchBuilder& builder = workspace->builder;
  const auto write = [&] {
    if (builder.is_empty()) return;
    builder.move_to(workspace->batch, module.key, module.intact_bytes);
    if (store.write(workspace->batch) == module.next_slot + 1) ++module.next_slot;
  };
  workspace->journal.for_each([&](const NewCode& code) {
    if (&modules[code.module] != &module || may_be_patched(code_cache(lock), code, pages)) return;
    while (!builder.add(lock, code, module.mapping)) write();
  });
  write();
}

bool has_enough_to_save() { return is_reusing() && workspace->journal.count() >= fewest_to_save; }

void forget_new_code() {
  workspace->journal.clear();
  for (CodeMapping& module : all_modules()) module.has_new_code = false;
}

void save_new_code(const Locked& lock) {
  Store store;
  PrivatePages pages;
  for (CodeMapping& module : all_modules()) {
    if (module.has_new_code) save_module(lock, store, pages, module);
  }
  forget_new_code();
}

void save_if_possible(const Locked& lock) {
  if (has_enough_to_save() && is_alone(lock)) save_new_code(lock);
}

/// Generated code is never saved, and is much faster if it assumes no fault handler. The first few
/// traces do assume one, so that the vDSO or a stub does not make a later handler flush the cache.
constexpr Word few_generated_traces = 256;
Word generated_traces;

auto was_hot(Address pc) { return workspace->was_hot[pc % workspace->was_hot.size()]; }

/// Null if code at `pc` is not to be saved. Saved code must leave room for a later process's own.
CodeMapping* module_to_save(const Locked& lock, Address pc) {
  if (!is_reusing() || code_cache(lock).is_mostly_full()) return nullptr;
  if (has_discarded_hot_traces && was_hot(pc)) return nullptr;
  for (CodeMapping& module : all_modules()) {
    if (module.mapping.contains(pc)) return &module;
  }
  return nullptr;
}

void add_to_journal(const Locked& lock, CodeMapping& module, NewCode code,
                    std::span<const Relocation> relocations) {
  Journal& journal = workspace->journal;
  if (saves_only_for_children && journal.bytes() >= usual_journal) return;
  code.module = static_cast<std::uint32_t>(&module - modules) % most_modules;
  journal.add(code, relocations);
  module.has_new_code = true;
  if (!saves_only_for_children && journal.bytes() >= usual_journal && journal.count() % 256 == 0)
    save_if_possible(lock);
}

}  // namespace

void start_reuse(const Locked& lock, const Thread& thread) {
  if (process.settings.reuse.slots == 0 || process.limits_memory) return;
  workspace = pointer<Workspace>(try_reserve_apart(lock, sizeof(Workspace)));
  if (workspace == nullptr) return;
  first_generation = code_cache(lock).generation();
  saves_only_for_children = process.settings.reuse.directory[0] == 0 && thread.ledger_serial == 1;
  for (CodeMapping& module : all_modules()) restore_module(lock, module);
}

/// A flush means that the cache is full, or that code is now emitted in another way. And rseq
/// sections are found only while their code is translated.
bool is_reusing() {
  return workspace != nullptr && process.settings.reuse.slots != 0 &&
         code_cache().generation() == first_generation && !has_rseq_sections();
}

void stop_reuse() { process.settings.reuse.slots = 0; }

void reuse_code_of(const Locked& lock, const struct stat& file, Word offset, Range mapping) {
  const bool has_started = first_thread() != nullptr;
  const Word size = mapping.end - mapping.start;
  const auto file_size = static_cast<Word>(file.st_size);
  if (module_count == most_modules || offset >= file_size || size >= Word{1} << 31) return;
  if (has_started && (!is_reusing() || !is_alone(lock))) return;
  CodeMapping& module = modules[module_count++] = {
      .mapping = {mapping.start, mapping.start + std::min(size, file_size - offset)},
      .key = hash_of({process.settings.reuse.version, has_started ? hash_of_program() : 0,
                      file.st_dev, file.st_ino, file_size, MappedFiles::nanoseconds(file.st_mtim),
                      MappedFiles::nanoseconds(file.st_ctim), offset, size})};
  if (has_started) restore_module(lock, module);
}

void stop_reuse_in(const Locked& lock, Range range) {
  for (CodeMapping& module : all_modules()) {
    if (!module.mapping.overlaps(range)) continue;
    if (module.has_new_code) save_if_possible(lock);
    // A loader may map all of a library as code, and then map the data over its end.
    module.mapping.end = std::max(module.mapping.start, range.start);
    if (module.mapping.end == module.mapping.start) module = {};
  }
}

void note_new_fragment(const Locked& lock, const Trace& trace, BlockIndex block) {
  // Such an instruction needs a decision of the dispatcher, or has data in its translation.
  if (trace.checked || must_come_first(trace.instructions[0].shape)) return;
  CodeMapping* const module = module_to_save(lock, trace.instructions[0].pc);
  if (module == nullptr) return;
  const CodeCache& cache = code_cache(lock);
  const CodeCache::Extent extent = cache.last_fragment();
  for (BlockIndex index = block; index < cache.block_count(); ++index)
    last_relocations.add(Relocation::block, cache.address(cache.block(index).code));
  if (extent.code_size > Relocation::most_code_bytes || !last_relocations.is_complete()) return;
  add_to_journal(
      lock, *module,
      {.block = block & 0xfffff,
       .has_entry = cache.block(block).entry != 0,
       .first_exit = extent.first_exit,
       .first_source = extent.first_source,
       .fragment = extent.index,
       .code_size = static_cast<std::uint16_t>(extent.code_size),
       .exits = static_cast<std::uint16_t>(cache.exit_count() - extent.first_exit),
       .sources = static_cast<std::uint16_t>(cache.sources().size() - extent.first_source)},
      last_relocations.all());
}

void note_new_entry(const Locked& lock, BlockIndex block) {
  const CodeCache& cache = code_cache(lock);
  CodeMapping* const module = module_to_save(lock, cache.block(block).pc);
  if (module != nullptr && !cache.fragment_of(block).is_hot)
    add_to_journal(lock, *module, {.block = block & 0xfffff, .has_entry = true}, {});
}

bool must_assume_fault_handler(const Locked& lock, Address pc) {
  if (!is_reusing() || process.handles_faults) return false;
  return code_map(lock).has_watched({pc, pc + 1}) || ++generated_traces <= few_generated_traces;
}

void discard_hot_traces(const Locked& lock) {
  if (generated_traces > few_generated_traces) return flush_code_cache(lock);
  CodeCache& cache = code_cache(lock);
  for (const Fragment& fragment : cache.fragments()) {
    if (!fragment.is_hot) continue;
    for (BlockIndex block = fragment.first_block; block < cache.end_of(fragment); ++block) {
      if (cache.block(block).code != 0) was_hot(cache.block(block).pc) = true;
    }
    cache.drop_fragment(static_cast<std::uint32_t>(&fragment - cache.fragments().data()));
    has_discarded_hot_traces = true;
  }
  if (has_discarded_hot_traces && !is_alone(lock)) cache.wait_for_threads(lock);
}

void save_code_before_fork(const Locked& lock, Word clone_flags) {
  if ((clone_flags & CLONE_FILES) != 0) stop_reuse();
  if (!is_reusing() || !is_alone(lock)) return;
  CodeCache& cache = code_cache(lock);
  const std::uint32_t exits = cache.exit_count();
  Store store;
  for (CodeMapping& module : all_modules()) {
    if (module.key != 0) read_store(lock, store, module, Reading::restores);
  }
  // Older exits are linked too, or else each child would link them, and copy their pages.
  if (cache.exit_count() != exits) {
    cache.link_exits_from(exits);
    cache.link_waiting_exits();
  }
  save_if_possible(lock);
}

void disown_new_code(const Locked& /*lock*/) {
  saves_only_for_children = false;
  if (workspace != nullptr && workspace->journal.count() != 0) forget_new_code();
}

void save_code_before_exec(const Locked& lock) { save_if_possible(lock); }

void save_code_before_exit(const Locked& lock, const Thread& thread) {
  if (!has_enough_to_save() || thread.shares_only_memory || saves_only_for_children) return;
  const bool is_last = all_threads_closed(lock) && !process.has_native_threads;
  // Other threads run on until the exit, so give this one its own table of descriptors.
  if (is_last || sys(SYS_close_range, ~0U, ~0U, CLOSE_RANGE_UNSHARE) == 0) save_new_code(lock);
}

}  // namespace perftally::translator
