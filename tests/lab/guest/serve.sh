# shellcheck shell=dash disable=SC2154 # helpers.sh sets the variables.
# The real exporter on both engines, scraped by Prometheus. Prints NAME VALUE lines.

[ -n "$PERFTALLY_LAB" ] || exit 1
# shellcheck source=tests/commands/serve/helpers.sh
. ./helpers.sh
PATH=$PATH:$PWD
groups=/sys/fs/cgroup
echo +cpu >$groups/cgroup.subtree_control

work_in() { sh -c 'echo $$ >"$1/cgroup.procs"; seq 1000 >/dev/null' sh "$groups/$1"; }
scrape() { wget -qO- "$url"; }
has() { scrape | grep -q "$1"; }
lacks() { ! has "$1"; }
# Kept alive on one connection, since the guest is slow to start programs.
scrape_often() {
  { seq "$1" | sed 's|.*|GET /metrics HTTP/1.1\r\n\r|'; printf 'GET / HTTP/1.0\r\n\r\n'; } >requests
  # shellcheck disable=SC2016 # It is for that shell.
  nc 127.0.0.1 "$port" -e sh -c 'cat requests; grep -c "^HTTP/1.1 200" >answered'
}
query() { wget -qO- --post-data "query=$1" "$api/api/v1/query"; }
answers() { query "$1" | grep -q '"value"'; }

odd_names=$(printf 'odd"}\nodd\\x2d\nodd\377\nodd\376')
ports=
for engine in perf bpf; do
  start_serve perftally --engine $engine -e cpu-clock,instructions
  ports="$ports $port"
  start_serve perftally --engine $engine -e page-faults --for-each-cgroup 'odd.*,job.*' --linger 0
  ports="$ports $port"

  for job in $(seq 4); do
    mkdir "$groups/job$job"
    eventually has "cgroup=\"job$job\""
    work_in "job$job"
    rmdir "$groups/job$job"
    eventually lacks "cgroup=\"job$job\""
    [ "$job" != 2 ] || { scrape_often 20; memory=$(resident_kib) open=$(descriptors); }
  done
  scrape_often 200
  echo "${engine}_answered $(cat answered)"
  echo "${engine}_more_kib $(($(resident_kib) - memory))"
  echo "${engine}_more_descriptors $(($(descriptors) - open))"
done

# The guest has no sock_diag, so the clients' users come from /proc.
for level in 0 3; do
  sysctl -qw kernel.perf_event_paranoid=$level
  echo "nobody_at_$level $(su nobody -c "wget -qO- $url" 2>&1 | grep -cm1 '403 Forbidden')"
done
echo 'prometheus:x:900:900::/:/bin/sh' >>/etc/passwd
echo "prometheus_pages $(su prometheus -c "wget -qO- $url" | grep -c '^perftally_lost_endings')"

for name in $odd_names; do mkdir "$groups/$name"; done
# shellcheck disable=SC2086 # It is a list.
start_prometheus $ports
eventually answers 'count(sum_over_time(up[1m]) > 0) == 4'
for name in $odd_names; do work_in "$name"; done

# A scrape that is late bends the rate, so this waits for a stretch of punctual ones.
eventually answers 'count(abs(rate(perftally_event_seconds_total[3s]) - 1) < 0.02
  and count_over_time(perftally_event_seconds_total[1m]) > 4) == 4'
busy='sum by (job, cgroup) (perftally_events_total) > 0'
eventually answers "count($busy) == 8"
echo "busy_cgroups $(query "count by (cgroup) ($busy)")"
echo "unavailable $(query 'count(perftally_event_unavailable{event="instructions"} == 1)')"
kill "$serve"
wait "$serve"
