#!/bin/bash
# Usage: hook_names.sh TRANSLATOR_DIRECTORY
# Hooks find a tool's functions by name, so the compiler accepts a misspelt one and never calls it.
# This checks that each function of a tool is a hook, and that each hook has a tool.
set -euo pipefail
cd "$1"

hooks() { sed -nE 's/^[A-Za-z]+ (\w+)\(.*/\1/p' core/hooks.hpp | sort -u; }
tool_functions() {
  sed -snE '/^struct \w+Tool \{/,/^\};/s/^  static [^(=]*\b(\w+)(\(| =).*/\1/p' tools/*/*.hpp |
    grep -vx enabled | sort -u
}

hooks | grep -x on_block >/dev/null
diff --label hooks --label tools -U0 <(hooks) <(tool_functions)
