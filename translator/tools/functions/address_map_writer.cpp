#include "translator/tools/functions/address_map_writer.hpp"

#include "translator/core/process.hpp"

namespace perftally::translator {
namespace {

template <class Item, std::uint32_t Capacity>
std::uint32_t append_item(Item (&items)[Capacity], std::atomic<std::uint32_t>& last,
                          const Item& item) {
  const std::uint32_t index = last < Capacity ? ++last : Capacity;
  if (index >= Capacity) return 0;
  items[index] = item;
  return index;
}

std::atomic<std::uint32_t>& bucket_of(const Module& module, const char* path) {
  Word hash = module.bias + module.jit_process;
  for (; *path != 0; ++path) hash = hash * 31 + static_cast<unsigned char>(*path);
  return address_map->module_buckets[hash * 0x9e3779b97f4a7c15 >> (64 - AddressMap::bucket_bits)];
}

}  // namespace

std::uint32_t add_text(const char* text) {
  if (address_map->last_text >= AddressMap::text_size) return 0;
  const auto size = static_cast<std::uint32_t>(__builtin_strlen(text) + 1);
  const Word start = Word{address_map->last_text.fetch_add(size)} + 1;
  if (start + size > AddressMap::text_size) return 0;
  __builtin_memcpy(address_map->text + start, text, size);
  return static_cast<std::uint32_t>(start);
}

/// Two processes may add the same module at once, which does no harm.
std::uint32_t add_module(Module module, const char* path) {
  std::atomic<std::uint32_t>& bucket = bucket_of(module, path);
  for (std::uint32_t index = bucket; index != 0 && index < AddressMap::most_modules;) {
    const Module& other = address_map->modules[index];
    if (other.stamp == module.stamp && other.jit_process == module.jit_process &&
        other.file == module.file && other.bias == module.bias &&
        other.inherited == module.inherited && same(path_of(index), path))
      return index;
    index = other.next;
  }
  module.path = add_text(path);
  const std::uint32_t index =
      module.path == 0 ? 0 : append_item(address_map->modules, address_map->last_module, module);
  if (index == 0) return 0;
  std::uint32_t head = bucket;
  do {
    address_map->modules[index].next = head;
  } while (!bucket.compare_exchange_weak(head, index));
  return index;
}

std::uint32_t add_jit_process(const JitProcess& jit_process) {
  return append_item(address_map->jit_processes, address_map->last_jit_process, jit_process);
}

std::uint32_t add_jit_window(const JitWindow& window) {
  return append_item(address_map->jit_windows, address_map->last_jit_window, window);
}

const char* path_of(std::uint32_t module) {
  return address_map->text + address_map->modules[module].path % AddressMap::text_size;
}

}  // namespace perftally::translator
