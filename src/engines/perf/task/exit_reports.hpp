// Splits counts by thread exactly, on kernels where inherited counters report as each thread ends.
#pragma once

#include <memory>

#include "engines/perf/task/thread_splitter.hpp"

namespace perftally::perf {

/// Tries `inherit_stat` on a forked child, because many kernels accept that flag and send nothing.
bool kernel_reports_exits(os::Kernel& kernel, const events::Machine& machine);

/// `session` must count `process`, which has not yet run, with `report_exits`, and tied to
/// every CPU. It must outlive the splitter.
Result<std::unique_ptr<ThreadSplitter>> split_by_exit_reports(const Session& session, pid_t process,
                                                              os::Kernel& kernel,
                                                              const events::Machine& machine);

}  // namespace perftally::perf
