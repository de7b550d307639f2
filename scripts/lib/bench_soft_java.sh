# shellcheck shell=bash disable=SC2154 # scripts/bench sets the variables.
# The translator on generated code: Java programs of about a second.

bench_soft_java() {
  local source name native ours
  prepare_soft
  local clean=("${clean[@]}" "PERFTALLY_CACHE=$scratch/java-cache")
  javac -d "$scratch/classes" "$root"/bench/java/*.java
  for source in "$root"/bench/java/*.java; do
    name=$(basename "$source" .java)
    least_times "$name" "$(command -v java)" -cp "$scratch/classes" "$name"
    row "java $name, CPU seconds" "$ours" native "$native" ratio 1.8
  done
}
