# shellcheck shell=bash disable=SC2154 # scripts/bench sets the variables.
# The benchmarks of the library's regions on the soft engine, and of reads under `run`.

# least_figures PREFIX COMMAND...: sets of[PREFIX_NAME] to each figure's least value in the rounds.
least_figures() {
  local round name figure
  for ((round = 0; round < rounds; ++round)); do
    "${@:2}" >"$scratch/figures" || fail "this failed: ${*:2}" "see its message above"
    while read -r name figure; do
      ((${of[$1_$name]-figure} < figure)) || of[$1_$name]=$figure
    done <"$scratch/figures"
  done
}

# edge_rows PREFIX WHAT LIMIT
edge_rows() {
  local call=(getppid "${of[alone_system_call]}")
  row "empty region and value $2, ns" "${of[$1_pair]}" "${call[@]}" ratio "$3"
  row "  after 50,000 blocks" "${of[$1_pair_late]}" "${call[@]}" ratio "$3"
  row "  as measure()" "${of[$1_measure]}" "${call[@]}" ratio "$3"
  row "  in C" "${of[$1_c_pair]}" "${call[@]}" ratio "$3"
  row "  a named region" "${of[$1_named]}" "${call[@]}"
  row "  a named region after 50,000 blocks" "${of[$1_named_late]}" "${call[@]}"
}

bench_soft_regions() {
  local -A of
  local way program=$scratch/soft_regions tool=$release/bin/perftally
  local stat=("$tool" stat --engine soft -e instructions -o /dev/null)
  configure_release
  quietly build "$release" perftally_cli libperftally.so
  c++ -std=c++20 -O2 -I"$root/include" -I"$release/include" "$root/bench/soft_regions.cpp" \
    -L"$release/lib" -lperftally -Wl,-rpath,"$release/lib" -o "$program"
  for way in edges work; do
    least_figures alone "$program" "$way"
    least_figures stat "${stat[@]}" "$program" "$way"
  done
  edge_rows alone "with no launcher" 6
  edge_rows stat "under stat" 1
  row "work in a region with no launcher, ms" "${of[alone_inside]}" native "${of[alone_outside]}"
  row "" "${of[alone_inside]}" "under stat" "${of[stat_inside]}" ratio 1.1
  row "  after many regions" "${of[alone_inside_late]}" "under stat" "${of[stat_inside_late]}" \
    ratio 1.1

  least_figures run "$tool" run --quiet "$program" reads
  for way in read rdpmc; do
    row "$way under run after 50,000 blocks, ns" "${of[run_${way}_late]}" before \
      "${of[run_$way]}" ratio 1.25
  done
}
