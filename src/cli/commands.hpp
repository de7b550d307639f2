// The entry points of the tool's commands. `arguments` starts with the command's own name, and the
// result is the exit status.
#pragma once

#include <span>

namespace perftally::tool {

int stat_command(std::span<char*> arguments);
int compare_command(std::span<char*> arguments);
int run_command(std::span<char*> arguments);
int serve_command(std::span<char*> arguments);
int merge_command(std::span<char*> arguments);
int record_command(std::span<char*> arguments);
int report_command(std::span<char*> arguments);
int script_command(std::span<char*> arguments);
int metrics_command(std::span<char*> arguments);
int list_command(std::span<char*> arguments);
int plan_command(std::span<char*> arguments);
int doctor_command(std::span<char*> arguments);
int selftest_command(std::span<char*> arguments);

}  // namespace perftally::tool
