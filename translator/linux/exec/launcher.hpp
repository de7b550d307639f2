// Execs a fresh translator, and tells it which program to load. Both the tool and a translated
// process that calls exec use this.
//
// The arguments and the environment must be the program's own, since /proc shows them. So the
// LaunchMessage goes through a pipe. The new translator finds the descriptor that it was run from
// in AT_EXECFN, and the pipe has the next number.
#pragma once

#include "translator/core/thread.hpp"
#include "translator/linux/exec/program_file.hpp"

namespace perftally::translator {

/// What a thread keeps across an exec.
struct ExecState {
  SignalSet deferred;
  Word ledger_serial;
  Word random_state;
  bool in_foreign_namespace;
  bool has_sandbox_files;
  ProgramHistory history;
  ExecData tools;
};

struct LaunchMessage {
  struct Descriptor {
    int number;
    bool stays_open;  ///< The program's own descriptor, which must survive the exec.
  };

  Descriptor ledger;
  Descriptor decoder;
  Descriptor regions;  ///< Negative unless the process has sandbox files.
  Descriptor program;
  Descriptor loader;    ///< Negative for a static program.
  int added_arguments;  ///< How many arguments `#!` lines have put before a script's path.
  Settings settings;
  ExecState exec_state;
  char name[16];
  char path[path_size + 32];  ///< For AT_EXECFN.
};

/// Makes the next exec close the descriptors that were opened for `message`.
void close_at_exec(const LaunchMessage& message);

/// Open descriptors of the files that a translator needs in order to start.
struct OpenRuntimeFiles {
  /// False if any of the files cannot be opened, or has been replaced by another file.
  bool open(const RuntimeFiles& link, int locks_below = 0);

  File image;
  File ledger;
  File decoder;
  File regions;  ///< The table of named regions. open() does not open it.
};

/// Leaves `file` closed if the path no longer leads to `wanted`.
void open_for_writing(File& file, const RuntimeFiles::File& wanted);

/// Execs a translator for `file`, which the caller named as `path`. Returns only on failure.
ExecCheck exec_translator(const Settings& settings, const OpenRuntimeFiles& files,
                          const ProgramFile& file, const char* path, const char* const* arguments,
                          const char* const* environment, const ExecState& exec_state,
                          ExecScratch& scratch);

}  // namespace perftally::translator
