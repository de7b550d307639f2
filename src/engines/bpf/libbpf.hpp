// Loads libbpf with dlopen when it is first needed. Linking it, with libelf and zlib, would slow
// every start of the tool.
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/result.hpp"

#define PERFTALLY_LIBBPF_FUNCTIONS(F) \
  F(bpf_iter_create)                  \
  F(bpf_link__destroy)                \
  F(bpf_link__fd)                     \
  F(bpf_map__fd)                      \
  F(bpf_map__set_initial_value)       \
  F(bpf_map__set_max_entries)         \
  F(bpf_map__set_value_size)          \
  F(bpf_map_delete_elem)              \
  F(bpf_map_lookup_and_delete_batch)  \
  F(bpf_map_lookup_elem)              \
  F(bpf_map_update_elem)              \
  F(bpf_object__close)                \
  F(bpf_object__find_map_by_name)     \
  F(bpf_object__find_program_by_name) \
  F(bpf_object__load)                 \
  F(bpf_object__open_mem)             \
  F(bpf_prog_test_run_opts)           \
  F(bpf_program__attach)              \
  F(bpf_program__fd)                  \
  F(bpf_program__set_autoload)        \
  F(libbpf_set_print)                 \
  F(ring_buffer__consume)             \
  F(ring_buffer__free)                \
  F(ring_buffer__new)

namespace perftally::bpf {

struct Libbpf {
#define PERFTALLY_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(*-macro-parentheses)
  PERFTALLY_LIBBPF_FUNCTIONS(PERFTALLY_DECLARE)
#undef PERFTALLY_DECLARE

  static const Result<Libbpf>& load();
  /// The warnings that libbpf would have printed on this thread since the last call.
  static std::string take_warnings();
};

}  // namespace perftally::bpf
