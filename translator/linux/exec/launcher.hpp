// Replaces the process with a fresh translator, and tells that what to load.
//
// The arguments and the environment are the program's own, since /proc shows them. So the news
// goes through a pipe. The new translator finds the descriptor that it was run from in AT_EXECFN,
// and the pipe has the next number.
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
  bool keeps_files;
  History history;
  ExecData tools;
};

struct LaunchMessage {
  struct Descriptor {
    int number;
    bool stays_open;  ///< It is the program's own, and does not close at exec.
  };

  Descriptor ledger;
  Descriptor decoder;
  Descriptor regions;  ///< Negative unless the files are kept.
  Descriptor program;
  Descriptor loader;    ///< Negative for a static program.
  int added_arguments;  ///< Those in front of a script's path.
  Settings settings;
  ExecState inheritance;
  char name[16];
  char path[path_size + 32];  ///< For AT_EXECFN.
};

/// Makes the next exec close the descriptors that were opened for `handover`.
void close_at_exec(const LaunchMessage& handover);

/// The files of a RuntimeFiles.
struct LinkFiles {
  /// False if one cannot be opened, or is not what it was.
  bool open(const RuntimeFiles& link, int locks_below = 0);

  File image;
  File ledger;
  File decoder;
  File regions;  ///< open() leaves this one out.
};

/// Leaves `file` closed if the path no longer leads to `wanted`.
void open_for_writing(File& file, const RuntimeFiles::File& wanted);

/// `path` is the name that the program was given. Returns only if it fails.
ExecCheck hand_over(const Settings& settings, const LinkFiles& files, const ProgramFile& file,
                    const char* path, const char* const* arguments, const char* const* environment,
                    const ExecState& inheritance, Scratch& scratch);

}  // namespace perftally::translator
