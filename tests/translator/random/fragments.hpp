// The pieces that random programs are made of. Each leaves rsp as it found it.
#pragma once

#include "random/writer.hpp"

namespace perftally::testing {

// forms.cpp: instructions that do not branch.
void any_instruction(Writer& out);
/// An instruction that is sure to touch `memory`, which has 64 aligned bytes.
void access_to(Writer& out, const std::string& memory);
void clear_vectors(Writer& out);
void special_sequence(Writer& out);

// control.cpp
void some_instructions(Writer& out);
void call(Writer& out, const Function& function);
/// Writes a function of the current module, which may call those in `out.callable`.
Function any_function(Writer& out);

// faults.cpp
void signal_handler(Writer& out);
void install_handler(Writer& out);
void handled_fault(Writer& out);
void any_ending(Writer& out);

// changes.cpp
/// A descriptor of a memory file with a copy of the whole program, from `home_start` on.
inline constexpr int image_file = 100;
void changing_pages(Writer& out);
void map_changing_pages(Writer& out);
void patches(Writer& out);
void changed_code(Writer& out);

}  // namespace perftally::testing
