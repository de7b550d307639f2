// The state that each thread keeps for restartable sequences (rseq). See rseq.hpp.
#pragma once

#include "translator/x86_64/context.hpp"

namespace perftally::translator {

/// The kernel's `struct rseq_cs`.
struct alignas(32) RseqDescriptor {
  std::uint32_t version;
  std::uint32_t flags;
  Address start;
  Word length;
  Address abort;
};

/// The kernel's `struct rseq`.
struct alignas(32) RseqArea {
  std::uint32_t cpu_at_start;
  std::int32_t cpu;  ///< Below zero unless the area is registered.
  Address descriptor;
};

struct RseqState {
  RseqDescriptor descriptor;  ///< Describes the translated section. `abort` is 0 outside it.
  RseqArea own_area;          ///< We register this area if the program has registered none.
  RseqArea* area;             ///< The registered area, or null if it is not known.
  std::uint32_t own_signature;

  // The registers with which the program resumes after an abort.
  Context at_abort;
};

}  // namespace perftally::translator
