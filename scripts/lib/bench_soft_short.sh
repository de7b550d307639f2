# shellcheck shell=bash disable=SC2154 # scripts/bench sets the variables.
# The translator's fixed costs: short programs, threads and forks.

# cpu_ms COMMAND...: the CPU time of one run. The shell's own timer is too coarse for these.
cpu_ms() {
  rm -rf "$scratch/short/build"
  quietly "${clean[@]}" "$(command -v hyperfine)" --shell=none --runs 1 \
    --export-json "$scratch/short/time" "${*@Q}" || fail "this failed: $*" "see above"
  calculate "$(jq '.results[0] | .user + .system' "$scratch/short/time") * 1000"
}

# translated_ms CACHE COMMAND...: CACHE is a value of PERFTALLY_CACHE.
translated_ms() {
  local clean=("${clean[@]}" "PERFTALLY_CACHE=$1")
  cpu_ms "${soft[@]}" --save "$scratch/saved" "${@:2}"
  check_counts "${*:2}"
}

# short_rows NAME COMMAND...: adds to the lists in `ratios`.
short_rows() {
  local round native='' warm='' first='' cold='' cache=$scratch/short/cache
  for ((round = 0; round < rounds; ++round)); do
    native+=,$(cpu_ms "${@:2}")
    rm -rf "$cache"
    first+=,$(translated_ms "$cache" "${@:2}")
    warm+=,$(translated_ms "$cache" "${@:2}")
    cold+=,$(translated_ms off "${@:2}")
  done
  native=$(least "$native") warm=$(least "$warm") first=$(least "$first") cold=$(least "$cold")
  row "$1, CPU ms" "$warm" native "$native"
  row "  with an empty cache" "$first" native "$native"
  row "  with no cache" "$cold" native "$native"
  ratios[warm]+=",$warm / $native" ratios[first]+=",$first / $native"
  ratios[cold]+=",$cold / $native"
}

least() { calculate "[${1#,}] | min"; }

write_short_programs() {
  mkdir -p "$1"
  echo 'int main(void) { return 0; }' >"$1/line.c"
  echo 'fn main() { println!("hello"); }' >"$1/line.rs"
  printf '%s\n' 'cmake_minimum_required(VERSION 3.10)' 'project(empty C)' >"$1/CMakeLists.txt"
  cat >"$1/script" <<'END'
for round in $(seq 40); do
  /bin/echo "line $round" | grep -c line
  sed s/main/other/ "$1" | sort
  basename "$1"
done
END
}

bench_soft_short() {
  local here=$scratch/short
  local -A ratios
  prepare_soft
  write_short_programs "$here"
  short_rows "a script of 200 commands" sh "$here/script" "$here/line.c"
  short_rows "Python's start" /usr/bin/python3 -c pass
  short_rows "gcc on one line" gcc -O2 "$here/line.c" -o "$here/program"
  short_rows "rustc on one line" "$(rustc --print sysroot)/bin/rustc" "$here/line.rs" \
    -o "$here/program"
  short_rows "a cmake configure" cmake -G Ninja -S "$here" -B "$here/build"
  row "short programs, geometric mean" "$(geometric_mean "${ratios[warm]}")" native 1 ratio 2
  row "  with an empty cache" "$(geometric_mean "${ratios[first]}")" native 1 ratio 3.5
  row "  with no cache" "$(geometric_mean "${ratios[cold]}")" native 1 ratio 3.5
}

# children_row COUNT threads|forks
children_row() {
  local round native='' ours='' command=("$scratch/children" "$2" "$1")
  for ((round = 0; round < rounds; ++round)); do
    native+=,$(cpu_ms "${command[@]}")
    ours+=,$(translated_ms "$scratch/short/cache" "${command[@]}")
  done
  row "$1 $2, CPU ms" "$(least "$ours")" native "$(least "$native")" ratio 1.5
}

bench_soft_children() {
  prepare_soft
  mkdir -p "$scratch/short"
  c++ -std=c++20 -O2 -pthread "$root/bench/children.cpp" -o "$scratch/children"
  children_row 10000 threads
  children_row 1000 forks
}
